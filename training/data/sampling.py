"""Picks the rows on which something is fitted or scored, when all would be too many."""

import numpy as np


def sampled_rows(count: int, most: int, seed: int = 0) -> np.ndarray:
    """In rising order, so that with `most` or fewer they are all the rows as they stand."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:most])
