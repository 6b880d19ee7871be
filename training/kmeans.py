"""k-means, as a read-out and as the baseline that every answer is shown beside."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

RESTARTS = 10
MOST_FITTED_ROWS = 20_000
MOST_FITTED_VALUES = 20_000_000


def kmeans_assignments(x: np.ndarray, clusters: int, seed: int) -> np.ndarray:
    """Cluster the rows of `x`. On large data the centres come from a sample of the rows."""
    flat = x.reshape(len(x), -1)
    fitted = max(min(MOST_FITTED_ROWS, MOST_FITTED_VALUES // flat.shape[1]), 10 * clusters)
    sample = np.sort(np.random.default_rng(seed).permutation(len(flat))[:fitted])
    model = KMeans(clusters, n_init=RESTARTS, random_state=seed)
    # Too few distinct points show up as empty clusters, which are reported.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(flat[sample].astype(np.float32))
    chunks = (flat[start : start + fitted] for start in range(0, len(flat), fitted))
    return np.concatenate([model.predict(chunk.astype(np.float32)) for chunk in chunks])
