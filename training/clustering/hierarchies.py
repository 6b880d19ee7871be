"""Agglomerative clusterings, cut into a given number of clusters."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage, to_tree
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
    nodes = to_tree(tree, rd=True)[1]
    merges = nodes[len(x) :]
    smaller = np.array([min(node.left.count, node.right.count) for node in merges])
    min_size = min(min_size, np.sort(smaller)[-(clusters - 1) :][0])
    splits = [merges[n] for n in np.flatnonzero(smaller >= min_size)[-(clusters - 1) :]]
    found, count = np.full(len(x), -1), 0
    for branch in (branch for split in splits for branch in (split.left, split.right)):
        rows = branch.pre_order()
        if (found[rows] < 0).all():  # Lower splits come first, so this one is not split further.
            found[rows], count = count, count + 1
    search = NearestNeighbors(n_neighbors=1).fit(x[found >= 0])
    return found[found >= 0][search.kneighbors(x, return_distance=False)[:, 0]]


def _distances(x: np.ndarray) -> np.ndarray:
    return euclidean_distances(x.astype(float))
