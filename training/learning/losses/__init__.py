"""Losses as plain torch functions and modules, usable in any training loop."""
