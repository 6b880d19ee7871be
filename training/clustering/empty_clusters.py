"""A vote can leave a cluster without samples. The user asked for it, so another one is split."""

import numpy as np

from training.clustering.kmeans import fit_kmeans
from training.core.disk_array import Samples
from training.core.sampling import sampled_rows

FITTED_ROWS = 1000


def without_empty_clusters(assignments: np.ndarray, clusters: int, x: Samples) -> np.ndarray:
    """Split those clusters whose halves lie furthest apart.

    By the sum of squares, as in bisecting k-means, the largest true groups would be cut in two.
    """
    filled, empty = assignments.copy(), np.setdiff1d(np.arange(clusters), assignments)
    gains = np.zeros(clusters)
    for cluster in np.unique(assignments) if len(empty) else ():
        gains[cluster] = _gain(x, np.flatnonzero(filled == cluster))
    for new in empty:
        if not gains[cluster := gains.argmax()] > 0:
            break
        rows = np.flatnonzero(filled == cluster)
        assign = fit_kmeans(_sample(x, rows), 2, seed=0, restarts=1)
        filled[rows[assign(x[rows]) == 1]] = new
        for each in (cluster, new):
            gains[each] = _gain(x, np.flatnonzero(filled == each))
    return filled


def _sample(x: Samples, rows: np.ndarray) -> np.ndarray:
    return x[rows[sampled_rows(len(rows), FITTED_ROWS)]]


def _gain(x: Samples, rows: np.ndarray) -> float:
    """The variance between the two parts that k-means finds."""
    if len(rows) < 2:
        return 0.0
    sample = _sample(x, rows)
    is_second = fit_kmeans(sample, 2, seed=0, restarts=1)(sample) == 1
    if not 0 < (share := is_second.mean()) < 1:
        return 0.0
    apart = sample[is_second].mean(axis=0) - sample[~is_second].mean(axis=0)
    return float(share * (1 - share) * np.square(apart).sum())
