"""Each cluster's small parts, which are the leaves of the tree. Edits regroup them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin
from sklearn.preprocessing import normalize

from training.clustering.embeddings import diffused
from training.clustering.kmeans import fit_kmeans, hartigan_round, means_of, refined
from training.clustering.metrics import contingency
from training.core.dataset import MIN_COSINE_WIDTH
from training.core.neighbours.exact import adjacency, nearest_neighbours
from training.core.sampling import distinct_rows, sampled_rows

USUAL_LEAVES_OF_A_CLUSTER = 16
MIN_LEAVES, MAX_LEAVES = 160, 2000
ROWS_PER_LEAF = 4
FITTED_ROWS_OF_A_CLUSTER = 2000
ROWS_AT_ONCE = 8192
DENOISING_NEIGHBOURS = 5
ONE_WAY_EDGE = 0.3
"""A rare group has too few rows to be each other's neighbours, but others do not point back."""

DISPUTED_EDGE = 0.25
"""What an edge counts for if every trial cuts it. Each trial that does not adds its share of 1."""

NEARNESS_WEIGHT = 0.02
"""Where no edge joins two leaves, the nearer ones belong together. Relative to chance."""

Features = Callable[[np.ndarray], np.ndarray]
"""Gives the features of the samples at some positions."""


def leaf_centres(features: Features, assignments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return k-means centres within each cluster, and each centre's cluster."""
    clusters, centres, owners = np.unique(assignments), [], list[int]()
    most = max(USUAL_LEAVES_OF_A_CLUSTER, MIN_LEAVES // len(clusters))
    most = max(2, min(most, MAX_LEAVES // len(clusters)))
    for cluster in clusters:
        rows = np.flatnonzero(assignments == cluster)
        centres.append(
            centres_of(features(rows[sampled_rows(len(rows), FITTED_ROWS_OF_A_CLUSTER)]), most)
        )
        owners += [cluster] * len(centres[-1])
    return np.concatenate(centres), np.array(owners)


def centres_of(x: np.ndarray, most: int) -> np.ndarray:
    """Among many features, noise would hide a rare group from k-means. Diffusion removes it."""
    count, points = min(most, max(2, len(x) // ROWS_PER_LEAF), len(distinct_rows(x)[0])), x
    if x.shape[1] >= MIN_COSINE_WIDTH and count > 2:
        near = nearest_neighbours(x)[:, :DENOISING_NEIGHBOURS]
        points = diffused(adjacency(np.column_stack([np.arange(len(x)), near])), x)
    centres = means_of(x, fit_kmeans(points, count, seed=0, restarts=1)(points))
    return refined(x, hartigan_round(x, centres)).astype(np.float32)


def nearest_leaves(
    features: Features, assignments: np.ndarray, centres: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    """Each row's nearest leaf among those of its cluster."""
    found = np.empty(len(assignments), int)
    for cluster in np.unique(assignments):
        rows, own = np.flatnonzero(assignments == cluster), np.flatnonzero(owners == cluster)
        for part in np.array_split(rows, len(rows) // ROWS_AT_ONCE + 1):
            found[part] = own[pairwise_distances_argmin(features(part), centres[own])]
    return found


@dataclass(frozen=True)
class Leaves:
    sizes: np.ndarray
    links: np.ndarray
    """For each pair, how strongly the neighbour graph and the trials tie them together."""

    @classmethod
    def of(
        cls,
        leaf_of_row: np.ndarray,
        neighbours: np.ndarray,
        centres: np.ndarray,
        clusterings: Iterable[np.ndarray],
    ) -> "Leaves":
        count, sizes = len(centres), np.bincount(leaf_of_row, minlength=len(centres))
        edges, together = _edges_between(leaf_of_row, neighbours, count), np.zeros((count, count))
        shares = [_shares(leaf_of_row, each, count) for each in clusterings]
        for own in shares:
            together += (own @ own.T).toarray() / len(shares)
        distances = pairwise_distances(centres) if centres.size else np.zeros((count, count))
        nearness = (1 - distances / max(distances.max(), 1e-12)).round(2) ** 4
        by_chance = np.outer(sizes, sizes) * max(edges.sum(), 1) / sizes.sum() ** 2
        links = edges * (DISPUTED_EDGE + together)
        links += NEARNESS_WEIGHT * by_chance * (nearness + together.round(2))
        return cls(sizes, links.astype(np.float32))

    def closest(self, leaf: int, among: np.ndarray) -> int:
        return int(among[np.argmax(self.links[leaf, among] / self.sizes[among].clip(min=1))])


def _edges_between(leaf_of_row: np.ndarray, neighbours: np.ndarray, count: int) -> np.ndarray:
    if not neighbours.size:
        return np.zeros((count, count))
    near, members = adjacency(neighbours), adjacency(leaf_of_row[:, None], count)
    edges = (members.T @ (near.multiply(near.T) + ONE_WAY_EDGE * near) @ members).toarray()
    return edges + edges.T


def _shares(leaf_of_row: np.ndarray, clustering: np.ndarray, count: int) -> csr_array:
    """Of each leaf's rows in each cluster. A trial knows only the rows of its own time."""
    shape = (count, clustering.max() + 1)
    return csr_array(
        normalize(contingency(leaf_of_row[: len(clustering)], clustering, shape), "l1")
    )
