"""Agglomerative clusterings, cut into a given number of clusters."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, leaves_list, linkage
from scipy.spatial.distance import squareform
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import NearestNeighbors

MAX_ROWS = 3000
"""They take the distances of all pairs."""


def ward(x: np.ndarray, clusters: int) -> np.ndarray:
    tree = linkage(squareform(_distances(x), checks=False), "ward")
    return fcluster(tree, clusters, "maxclust") - 1


def by_density(x: np.ndarray, clusters: int, neighbours: int, min_size: int) -> np.ndarray:
    """HDBSCAN's hierarchy, cut at its highest splits that leave `min_size` rows on each side.

    scikit-learn's HDBSCAN cannot be told the number of clusters. The rows that it would call noise
    join the cluster that is nearest.
    """
    distances, reach = _distances(x), min(neighbours, len(x) - 1)
    core = np.partition(distances, reach, axis=1)[:, reach]
    reachability = np.maximum(distances, np.maximum.outer(core, core))
    tree = linkage(squareform(reachability, checks=False), "single")
    branches, sizes = (
        tree[:, :2].astype(int),
        np.concatenate([np.ones(len(x)), tree[:, 3]]).astype(int),
    )
    smaller = sizes[branches].min(axis=1)
    min_size = min(min_size, np.sort(smaller)[-(clusters - 1) :][0])
    starts, order = np.zeros_like(sizes), leaves_list(tree)  # A node's rows are a run of `order`.
    for node, (left, right) in reversed(list(enumerate(branches, len(x)))):
        starts[left], starts[right] = starts[node], starts[node] + sizes[left]
    found, count = np.full(len(x), -1), 0
    for branch in branches[smaller >= min_size][-(clusters - 1) :].ravel():
        rows = order[starts[branch] : starts[branch] + sizes[branch]]
        if (found[rows] < 0).all():  # Lower splits come first, so this one is not split further.
            found[rows], count = count, count + 1
    search = NearestNeighbors(n_neighbors=1).fit(x[found >= 0])
    return found[found >= 0][search.kneighbors(x, return_distance=False)[:, 0]]


def _distances(x: np.ndarray) -> np.ndarray:
    return euclidean_distances(x.astype(float))
