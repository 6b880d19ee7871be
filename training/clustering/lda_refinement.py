"""Reassigns the samples on the borders between clusters, by linear discriminant analysis (LDA).

A k-NN graph weighs all directions alike. LDA learns which of them separate the clusters.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from training.clustering.embeddings import MAX_FITTED_ROWS, fit_components
from training.core.neighbours.exact import adjacency
from training.core.sampling import sampled_from_each

MIN_FEATURES = 10
"""With fewer, the neighbours already draw better borders than planes do."""

MAX_VALUES_AT_ONCE = 50_000_000
MIN_ROWS_PER_CLUSTER = 50
"""If a sample cannot hold so many, its planes would be worse than the neighbours' borders."""

MAX_COMPONENTS = 384
ROWS_PER_COMPONENT = 8
"""With fewer, a plane could follow any clustering, and would correct nothing."""

ROUNDS = 5
TEMPERATURE = 2
"""Real clusters have heavier tails than Gaussians, whose odds are therefore too sure."""

SHRINKAGE = 0.03
"""Added to every variance, as a share of the components' mean variance."""


def refine_with_lda(
    assignments: np.ndarray,
    clusters: int,
    neighbours: np.ndarray,
    features_of: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Return each sample's cluster. `features_of` takes samples' positions.

    The clusters are taken as Gaussians with one covariance, and a sample's prior is the share of
    itself and its neighbours in each. So it can only join a cluster that a neighbour is in, and a
    curved cluster keeps its shape.
    """
    around = np.column_stack([assignments, assignments[neighbours]])
    border = np.flatnonzero((around != around[:, :1]).any(axis=1))
    refined = assignments.copy()
    width = features_of(np.arange(1)).size
    max_rows = min(MAX_FITTED_ROWS, MAX_VALUES_AT_ONCE // width)
    has_room = max_rows >= min(len(assignments), MIN_ROWS_PER_CLUSTER * clusters)
    if width < MIN_FEATURES or not has_room or not len(border):
        return refined

    def log_priors(rows: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(adjacency(around[rows], clusters).toarray())

    fitted = sampled_from_each(assignments, max_rows)
    components = int(np.clip(len(fitted) // ROWS_PER_COMPONENT, 1, MAX_COMPONENTS))
    x, reduce = fit_components(features_of(fitted), components, seed=0, max_rows=len(fitted))
    weights, offsets = _discriminants(x.astype(float), assignments[fitted], log_priors(fitted))
    for rows in np.split(border, range(max_rows, len(border), max_rows)):
        scores = reduce(features_of(rows)) @ weights + offsets + log_priors(rows)
        refined[rows] = scores.argmax(axis=1)
    would_vanish = ~np.isin(assignments, refined)
    refined[would_vanish] = assignments[would_vanish]
    return refined


def _discriminants(
    x: np.ndarray, assignments: np.ndarray, log_priors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights and offsets of each cluster's log-likelihood, by expectation-maximisation."""
    moments = x.T @ x / len(x)
    moments += SHRINKAGE * max(moments.diagonal().mean(), 1e-12) * np.eye(len(moments))
    shares = np.eye(log_priors.shape[1])[assignments]
    for _ in range(ROUNDS):
        sizes = shares.sum(axis=0).clip(min=1e-9)
        means = x.T @ shares / sizes
        covariance = moments - (means * sizes) @ means.T / len(x)
        weights = np.linalg.solve(covariance, means) / TEMPERATURE
        offsets = -0.5 * (means * weights).sum(axis=0)
        shares = softmax(x @ weights + offsets + log_priors, axis=1)
    return weights, offsets
