"""The methods that ship with consweep. `training/registry.py` gives them their names."""
