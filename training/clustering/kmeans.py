"""k-means, as a read-out and as the baseline that every answer is shown beside."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin

from training.core.disk_array import Samples
from training.core.neighbours.exact import adjacency
from training.core.sampling import sampled_rows

RESTARTS = 10
MAX_KMEANS_ROWS = 20_000
MAX_FITTED_VALUES = 20_000_000
MAX_SEEDED_CLUSTERS = 300
"""For more, k-means++ takes many times as long as the fit itself."""

MAX_PRODUCTS = 800_000_000
"""In one round of all restarts. With many clusters, restarts differ little and cost much."""


def fit_kmeans(
    x: Samples, clusters: int, seed: int, restarts: int = RESTARTS
) -> Callable[[Samples], np.ndarray]:
    """Fit k-means, on a sample if the data is large, and return its `predict`."""
    fitted = max(min(MAX_KMEANS_ROWS, MAX_FITTED_VALUES // x[0].size), 10 * clusters)
    sample = sampled_rows(len(x), fitted, seed)
    affordable = MAX_PRODUCTS // (len(sample) * x[0].size * clusters)
    init = "k-means++" if clusters <= MAX_SEEDED_CLUSTERS else "random"
    model = KMeans(clusters, init=init, n_init=max(1, min(restarts, affordable)), random_state=seed)
    # Too few distinct points show up as empty clusters, which are reported.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(_flat(x[sample]))

    def assign(rows: Samples) -> np.ndarray:
        chunks = (rows[start : start + fitted] for start in range(0, len(rows), fitted))
        return np.concatenate([model.predict(_flat(chunk)) for chunk in chunks])

    return assign


def means_of(x: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Of each group that has rows, in the order of their numbers."""
    present, places = np.unique(groups, return_inverse=True)
    return adjacency(places[:, None], len(present)).T @ x / np.bincount(places)[:, None]


def refined(x: np.ndarray, centres: np.ndarray, rounds: int = 2) -> np.ndarray:
    """After some rounds of k-means. A centre that loses all its rows is dropped."""
    for _ in range(rounds):
        centres = means_of(x, pairwise_distances_argmin(x, centres))
    return centres


def hartigan_round(x: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """A round of k-means by Hartigan's rule, which allows for a row's own pull on its centre.

    Among many features, that pull would hold a row in any small group that it began in.
    """
    _, own = np.unique(pairwise_distances_argmin(x, centres), return_inverse=True)
    sizes, rows = np.bincount(own), np.arange(len(x))
    distances = euclidean_distances(x, means_of(x, own), squared=True)
    costs = distances * sizes / (sizes + 1)
    costs[rows, own] = distances[rows, own] * sizes[own] / (sizes[own] - 1).clip(min=1)
    return means_of(x, costs.argmin(axis=1))


def _flat(x: np.ndarray) -> np.ndarray:
    return x.reshape(len(x), -1).astype(np.float32)
