"""Copies trials to experiment trackers. The Parquet tables stay the record."""
