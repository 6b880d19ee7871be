"""Three kernels between samples: by the trials, by the neighbour graph and by the features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from training.answer.leaves import Features
from training.clustering.kmeans import fit_kmeans
from training.core.neighbours.exact import adjacency
from training.core.sampling import sampled_rows

DIFFUSED_WIDTH = 64
DIFFUSION_STEPS = 16
GRAPH_SHARPNESS = 3
FINER = (2, 4)
"""The finer clusterings have so many times the clusters."""

FINER_SHARE = 0.2
MAX_FINER_CLUSTERS = 400
LINEAR_SHARE = 0.3
ROWS_FOR_VARIANCE = 500


@dataclass(frozen=True)
class Similarity:
    """Nothing in it has a row and a column for each sample, so its memory is linear."""

    memberships: sparse.csr_array
    """One column for each cluster of each clustering, with the root of that one's weight."""

    diffused: np.ndarray
    features: Sequence[Features]
    """Under each scaling."""

    spreads: Sequence[float]

    @classmethod
    def of(
        cls,
        clusterings: Sequence[np.ndarray],
        weights: np.ndarray,
        diffused: np.ndarray,
        features: Sequence[Features],
    ) -> "Similarity":
        """`diffused` is from `diffused_noise`, with a row for each sample."""
        clusters = int(clusterings[0].max()) + 1
        counts = (min(n * clusters, MAX_FINER_CLUSTERS, len(diffused)) for n in FINER)
        finer = [fit_kmeans(diffused, count, seed=0, restarts=1)(diffused) for count in counts]
        shares = [*(1 - FINER_SHARE) * weights, *[FINER_SHARE / len(finer)] * len(finer)]
        parts = [
            np.float32(np.sqrt(share)) * adjacency(each[:, None], each.max() + 1)
            for each, share in zip([*clusterings, *finer], shares, strict=True)
        ]
        sample = sampled_rows(len(diffused), ROWS_FOR_VARIANCE)
        spreads = [float(np.sqrt(of(sample).var(axis=0).sum())) or 1.0 for of in features]
        return cls(sparse.hstack(parts, "csr"), diffused, features, spreads)

    def __len__(self) -> int:
        return len(self.diffused)

    def to(self, others: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Return what gives the kernels (3, rows, others) for some rows."""
        memberships, scaled = self.memberships[others].T.toarray(), self._scaled(others)

        def kernels(rows: np.ndarray) -> np.ndarray:
            cosines = self.diffused[rows] @ self.diffused[others].T
            by_features = np.mean(list(map(_rbf_and_linear, self._scaled(rows), scaled)), axis=0)
            by_graph = np.exp(GRAPH_SHARPNESS * (cosines - 1))
            return np.stack([self.memberships[rows] @ memberships, by_graph, by_features])

        return kernels

    def _scaled(self, rows: np.ndarray) -> list[np.ndarray]:
        return [of(rows) / spread for of, spread in zip(self.features, self.spreads, strict=True)]


def diffused_noise(edges: sparse.csr_array, steps: int = DIFFUSION_STEPS) -> np.ndarray:
    """Random vectors, averaged over neighbours. Their cosines approximate a diffusion kernel."""
    walk = normalize(edges + edges.T, "l1")
    x = np.random.default_rng(0).standard_normal((edges.shape[0], DIFFUSED_WIDTH), np.float32)
    for _ in range(steps):
        x = walk @ x
    return normalize(x - x.mean(axis=0))


def _rbf_and_linear(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    products = one @ other.T
    squares = (one**2).sum(axis=1)[:, None] + (other**2).sum(axis=1) - 2 * products
    return (1 - LINEAR_SHARE) * np.exp(-squares.clip(min=0) / 2) + LINEAR_SHARE * products
