"""Losses, augmentation, the methods, and the batches and optimisers that they train with."""
