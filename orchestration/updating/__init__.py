"""`consweep update`: a copy of a sweep with further rows, and hints for such a copy."""
