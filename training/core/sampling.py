"""Picks the rows on which something is fitted or scored, when all would be too many."""

import numpy as np

ROWS_OF_EACH = 20


def sampled_rows(count: int, most: int, seed: int = 0) -> np.ndarray:
    """In rising order, so that with `most` or fewer they are all the rows as they stand."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:most])


def sampled_from_each(assignments: np.ndarray, most: int) -> np.ndarray:
    """About `most` rows, topped up so that even the smallest cluster has some."""
    order = np.random.default_rng(0).permutation(len(assignments))
    shuffled = assignments[order]
    of_each = [order[shuffled == cluster][:ROWS_OF_EACH] for cluster in np.unique(assignments)]
    return np.unique(np.concatenate([order[:most], *of_each]))


def distinct_rows(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One row of each set of duplicates, and for every row the position of its own among them.

    They are shuffled, in an order that follows from their values and not from the input's order.
    """
    flat, random = x.reshape(len(x), -1), np.random.default_rng(0)
    # Unlike a hash, a projection keeps its order under rounding. Unlike BLAS, einsum gives equal
    # rows equal sums.
    keys = np.einsum("ij,j->i", flat, random.normal(size=flat.shape[1]), dtype=np.float64)
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    order = random.permutation(len(first))
    return first[order], np.argsort(order)[inverse]
