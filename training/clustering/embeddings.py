"""PCA, spectral and diffusion embeddings for the classical methods, fitted to a sample of rows."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import aslinearoperator, eigsh
from sklearn.decomposition import PCA
from sklearn.manifold import spectral_embedding
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

from training.core.neighbours.approximate import MAX_EXACT_ROWS, approximate_nearest
from training.core.neighbours.exact import adjacency
from training.core.sampling import sampled_rows

MAX_FITTED_ROWS = 10_000
DIFFUSION_STEPS = 3
MAX_BLOCK = 30
"""LOBPCG finds a few eigenvectors quickly, but takes ten times as long as ARPACK for a hundred."""

MAX_EIGENVECTORS = 160

Assign = Callable[[np.ndarray], np.ndarray]


def fit_components(
    x: np.ndarray, components: int, seed: int, max_rows: int = MAX_FITTED_ROWS
) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """Fit PCA to a sample of rows. Return its components, and the transform for any rows."""
    sample = x[sampled_rows(len(x), max_rows, seed)]
    model = PCA(min(components, *sample.shape), svd_solver="randomized", random_state=seed)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Identical rows.
        model.fit(sample)
    return model.transform(sample), model.transform


def eigenvectors(edges: sparse.csr_array, count: int, seed: int) -> np.ndarray:
    """The spectral embedding: the graph Laplacian's eigenvectors, by rising eigenvalue."""
    if MAX_BLOCK < (count := min(count, MAX_EIGENVECTORS)) < edges.shape[0] / 2:
        return _many_eigenvectors(edges, count, seed)
    matrix = sparse.csr_matrix(edges, dtype=np.float64)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    # It warns of a graph in several pieces, and of stopping early. Neither harms a clustering.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return spectral_embedding(
            matrix,
            n_components=min(count, edges.shape[0] - 1),
            eigen_solver="lobpcg",
            eigen_tol=1e-4,  # On long, thin clusters the eigenvalues lie close together.
            random_state=seed,
            drop_first=False,
        )


def _many_eigenvectors(edges: sparse.csr_array, count: int, seed: int) -> np.ndarray:
    """By ARPACK. It misses repeated eigenvalues, so those of the graph's pieces are set aside."""
    roots, (_, pieces) = np.sqrt(edges.sum(axis=1)), connected_components(edges)
    known = normalize(
        sparse.diags_array(roots) @ adjacency(pieces[:, None], pieces.max() + 1), axis=0
    )
    vectors = known[:, np.argsort(-np.bincount(pieces), kind="stable")[:count]].toarray()
    if lacking := count - vectors.shape[1]:
        scaled = sparse.diags_array(1 / roots) @ edges @ sparse.diags_array(1 / roots)
        rest = aslinearoperator(scaled) - 2 * aslinearoperator(known) @ aslinearoperator(known.T)
        start = np.random.default_rng(seed).standard_normal(len(roots), np.float32)
        found = eigsh(rest, lacking, which="LA", v0=start, tol=1e-3)[1]
        vectors = np.hstack([vectors, found[:, ::-1]])
    return vectors / roots[:, None]


def self_tuned(edges: sparse.csr_array, x: np.ndarray) -> sparse.csr_array:
    """Gaussian weights, each scaled to the density at its ends (Zelnik-Manor and Perona, 2004)."""
    first, second = edges.nonzero()
    lengths = np.linalg.norm(x[first] - x[second], axis=1)
    scales = (np.bincount(first, lengths) / np.bincount(first)).clip(min=1e-12) / 2
    weights = np.exp(-(lengths**2) / (scales[first] * scales[second]) / 2)
    # The floor keeps a lone sample in the graph.
    return sparse.csr_array((weights.clip(min=1e-4), (first, second)), shape=edges.shape)


def on_the_sphere(vectors: np.ndarray, count: int) -> np.ndarray:
    return normalize(vectors[:, :count])


def diffused(edges: sparse.csr_array, x: np.ndarray) -> np.ndarray:
    """Replace each sample by the mean of its neighbours, a few times over."""
    walk = normalize(edges, norm="l1")
    for _ in range(DIFFUSION_STEPS):
        x = walk @ x
    return x


def by_nearest(fitted: np.ndarray, assignments: np.ndarray, samples: int) -> Assign:
    """Return a 1-NN classifier of the fitted rows. It is approximate if `samples` is large."""
    if samples > MAX_EXACT_ROWS:
        nearest = approximate_nearest(fitted)
        return lambda rows: assignments[nearest(rows)]
    model = KNeighborsClassifier(1, algorithm="brute")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Many small clusters.
        return model.fit(fitted, assignments).predict
