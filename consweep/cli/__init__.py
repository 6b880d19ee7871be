"""The `consweep` command."""
