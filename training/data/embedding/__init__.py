"""Turns text and large sparse matrices into dense features, by what the model carries along."""
