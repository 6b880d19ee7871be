"""Each cluster's small parts, which edits regroup without the data."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import pairwise_distances

from training.clustering.kmeans import fit_kmeans
from training.clustering.metrics import contingency
from training.core.sampling import distinct_rows, sampled_rows

MAX_LEAVES_OF_A_CLUSTER = 16
MAX_LEAVES = 2000
ROWS_PER_LEAF = 4
FITTED_ROWS_OF_A_CLUSTER = 1000
NEARNESS_WEIGHT = 1e-3


def leaf_centres(
    features: Callable[[np.ndarray], np.ndarray], assignments: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return k-means centres within each cluster, and each centre's cluster."""
    clusters, centres, owners = np.unique(assignments), [], list[int]()
    most = int(np.clip(MAX_LEAVES // len(clusters), 2, MAX_LEAVES_OF_A_CLUSTER))
    for cluster in clusters:
        rows = np.flatnonzero(assignments == cluster)
        x = features(rows[sampled_rows(len(rows), FITTED_ROWS_OF_A_CLUSTER)])
        count = min(most, max(2, len(x) // ROWS_PER_LEAF), len(distinct_rows(x)[0]))
        parts = fit_kmeans(x, count, seed=0, restarts=1)(x)
        centres += [x[parts == part].mean(axis=0) for part in np.unique(parts)]
        owners += [cluster] * (len(centres) - len(owners))
    return np.array(centres, np.float32), np.array(owners)


@dataclass(frozen=True)
class Leaves:
    sizes: np.ndarray
    links: np.ndarray
    """For each pair, the edges of the neighbour graph between them."""

    @classmethod
    def of(cls, leaf_of_row: np.ndarray, neighbours: np.ndarray, centres: np.ndarray) -> "Leaves":
        count, starts = len(centres), leaf_of_row.repeat(neighbours.shape[1])
        edges = contingency(starts, leaf_of_row[neighbours].ravel(), (count, count))
        distances = pairwise_distances(centres)
        # Where no edge joins two parts, the nearer ones belong together.
        nearness = NEARNESS_WEIGHT * (1 - distances / max(distances.max(), 1e-12)).round(2)
        links = (edges + edges.T + nearness).astype(np.float32)
        return cls(np.bincount(leaf_of_row, minlength=count), links)

    def divided(self, leaves: np.ndarray, count: int) -> list[np.ndarray]:
        """Join these leaves into `count` parts, largest first, by the normalised cut."""
        parts = [np.array([leaf]) for leaf in leaves]
        links = self.links[np.ix_(leaves, leaves)].astype(float)
        while len(parts) > count:
            shares = links / links.sum(axis=1).clip(min=1e-12)
            gains = shares + shares.T
            gains[np.tril_indices(len(parts))] = -1
            kept, gone = np.unravel_index(gains.argmax(), gains.shape)
            parts[kept] = np.concatenate([parts[kept], parts.pop(gone)])
            links[kept] += links[gone]
            links[:, kept] += links[:, gone]
            links = np.delete(np.delete(links, gone, axis=0), gone, axis=1)
        return sorted(parts, key=lambda part: -self.sizes[part].sum())
