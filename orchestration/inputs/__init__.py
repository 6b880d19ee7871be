"""Loads each condition's data, fingerprints it, and shares it with the trials."""
