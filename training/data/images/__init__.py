"""Decodes images, and brings them to one shape."""
