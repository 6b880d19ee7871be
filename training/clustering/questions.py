"""Picks the rows whose labels would best tell the candidate clusterings apart."""

import numpy as np

from training.clustering.consensus import renumbered

ANCHOR_SHARE = 1 / 3
"""For rows on which the candidates agree. Only those show which label a cluster has."""


def rows_to_ask(candidates: np.ndarray, count: int, clusters: int) -> np.ndarray:
    """A stratified sample, in which a row counts by how many candidates dispute it.

    The most disputed rows alone would be outliers, which say little about all the others.
    `candidates` come best first.
    """
    if not candidates.shape[1]:
        return np.empty(0, int)
    votes = np.stack([renumbered(each, candidates[0], clusters) for each in candidates])
    weights = 1 / np.arange(1, len(votes) + 1)
    support = np.stack([weights @ (votes == n) for n in range(clusters)]) / weights.sum()
    dispute = (1 - (support**2).sum(axis=0)).clip(min=1e-9)
    anchor, favourite = support.max(axis=0) ** 4, support.argmax(axis=0)
    anchor /= np.bincount(favourite, anchor)[favourite]  # As many in a small cluster as in a large.
    chances = (1 - ANCHOR_SHARE) * dispute / dispute.sum() + ANCHOR_SHARE * anchor / anchor.sum()
    order = np.lexsort(votes[::-1])  # Rows that every candidate treats alike are now adjacent.
    return order[_evenly_spaced(chances[order], count)]


def _evenly_spaced(weights: np.ndarray, count: int) -> np.ndarray:
    """Systematic sampling without replacement."""
    left, chosen = np.arange(len(weights)), np.empty(0, int)
    while missing := min(count - len(chosen), len(left)):
        ends = np.cumsum(weights[left])
        hit = np.unique(np.searchsorted(ends, (np.arange(missing) + 0.5) / missing * ends[-1]))
        left, chosen = np.delete(left, hit), np.concatenate([chosen, left[hit]])
    return chosen
