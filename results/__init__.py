"""The record of a sweep: its folder, its Parquet tables and what they say. No torch, no Ray."""
