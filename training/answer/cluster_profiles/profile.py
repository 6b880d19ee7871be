"""Sums of features by leaf, from which any grouping of the leaves gets its distinctive ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from training.core.neighbours.exact import adjacency
from training.data.prepare.rescaling import ROUNDING

FEATURES_PER_CLUSTER = 8
FEATURES_FOR_LEAVES = 2000
"""Of more, only those are kept that set some leaf or cluster apart."""


@dataclass(frozen=True)
class Profile:
    """Each array has an entry for each feature."""

    names: np.ndarray
    positions: np.ndarray
    deviation: np.ndarray
    unit: np.ndarray
    centre: np.ndarray
    offset: np.ndarray
    """A value in the data's own terms is value × unit + centre + offset."""

    is_count: np.ndarray
    """If so, it says something only of a cluster that has more of it."""

    sums: Any
    """(leaves, features)"""

    def pruned(self, sizes: np.ndarray, cluster_of_leaf: np.ndarray) -> "Profile":
        """`sizes` are the leaves'."""
        kept = np.arange(len(self.names))
        if len(kept) > FEATURES_FOR_LEAVES // FEATURES_PER_CLUSTER:
            each = int(np.clip(FEATURES_FOR_LEAVES // len(sizes), 1, FEATURES_PER_CLUSTER))
            of_leaves = [best[:each] for *_, best in self._contrasts(sizes, np.arange(len(sizes)))]
            of_clusters = [best for *_, best in self._contrasts(sizes, cluster_of_leaf)]
            kept = np.unique(np.concatenate([kept[:0], *of_leaves, *of_clusters]))
        arrays = {name: values[kept] for name, values in vars(self).items() if name != "sums"}
        return replace(self, sums=csr_array(self.sums)[:, kept].toarray(), **arrays)

    def rows(self, sizes: np.ndarray, cluster_of_leaf: np.ndarray) -> Iterator[dict[str, Any]]:
        """For the `features` table."""
        for cluster, inside, outside, best in self._contrasts(sizes, cluster_of_leaf):
            for n in best:
                yield {
                    "cluster": cluster,
                    "position": self.positions[n],
                    "feature": str(self.names[n]),
                    "mean": self._in_own_terms(inside[n], n),
                    "mean_elsewhere": self._in_own_terms(outside[n], n),
                    "difference": (inside[n] - outside[n]) / self.deviation[n],
                }

    def _contrasts(
        self, sizes: np.ndarray, group_of_leaf: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        """For each group: its means, the others' means, and where those differ most."""
        counts, everyone = np.bincount(group_of_leaf, sizes), sizes.sum()
        sums = csr_array(adjacency(group_of_leaf[:, None], len(counts)).T @ self.sums)
        total = sums.sum(axis=0)
        for group in np.flatnonzero((counts > 0) & (counts < everyone)):
            own = sums[[group]].toarray()[0]
            inside, outside = own / counts[group], (total - own) / (everyone - counts[group])
            gaps = (inside - outside) / self.deviation
            telling = np.flatnonzero((gaps > 0) | ~self.is_count)
            best = telling[np.argsort(-abs(gaps[telling]), kind="stable")[:FEATURES_PER_CLUSTER]]
            yield int(group), inside, outside, best

    def _in_own_terms(self, value: float, feature: int) -> float:
        """What only rounding keeps from 0 becomes 0."""
        raw = value * self.unit[feature] + self.centre[feature]
        return (raw if abs(raw) > ROUNDING * abs(self.centre[feature]) else 0) + self.offset[
            feature
        ]


def deviation_of(total: np.ndarray, squares: np.ndarray, count: int) -> np.ndarray:
    return np.sqrt((squares / count - (total / count) ** 2).clip(min=1e-24))
