"""A vote can leave a cluster without samples. The user asked for it, so another one is split."""

import heapq

import numpy as np

from training.clustering.kmeans import fit_kmeans
from training.core.disk_array import Samples
from training.core.sampling import sampled_rows

MEASURED_ROWS = 1000


def without_empty_clusters(assignments: np.ndarray, clusters: int, x: Samples) -> np.ndarray:
    """As in bisecting k-means, the cluster with the largest sum of squares is split in two."""
    filled = assignments.copy()

    def entry(cluster: int) -> tuple[float, int]:
        rows = np.flatnonzero(filled == cluster)
        sample = x[rows[sampled_rows(len(rows), MEASURED_ROWS)]]
        return -len(rows) * float(sample.var(axis=0, dtype=float).sum()), cluster

    empty = np.setdiff1d(np.arange(clusters), assignments).tolist()
    heapq.heapify(widest := [entry(cluster) for cluster in np.unique(assignments)] if empty else [])
    while empty and widest:
        cluster = heapq.heappop(widest)[1]
        rows = np.flatnonzero(filled == cluster)
        halves = fit_kmeans(x[rows], 2, seed=0, restarts=1)(x[rows]) if len(rows) > 1 else rows * 0
        if 0 < halves.sum() < len(rows):
            filled[rows[halves == 1]] = new = empty.pop()
            heapq.heappush(widest, entry(cluster))
            heapq.heappush(widest, entry(new))
    return filled
