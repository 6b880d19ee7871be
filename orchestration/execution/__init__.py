"""Runs trials: on Ray Tune and Ray Train, or in the calling process."""
