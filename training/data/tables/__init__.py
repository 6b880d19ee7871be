"""Parses tables, and turns their columns into features."""
