"""Decides which trials run, and records them. Nothing here imports Ray."""
