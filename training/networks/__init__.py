"""Encoders, and running them without training."""
