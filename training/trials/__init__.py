"""The one training loop: it runs a method of the registry, and scores it."""
