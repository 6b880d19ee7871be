"""Sums of features by leaf, from which any grouping of the leaves gets its distinctive ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from training.core.neighbours.exact import adjacency
from training.data.prepare.rescaling import ROUNDING

FEATURES_PER_CLUSTER = 8
MIN_FEATURES_OF_A_NODE = 2
FEATURES_FOR_A_LEVEL = 2000
"""Of many features, only those are kept that set some node of the tree apart."""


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

    def pruned(self, sizes: np.ndarray, levels: Sequence[np.ndarray]) -> "Profile":
        """`sizes` are the leaves', and `levels` are groupings of them."""
        kept = np.arange(len(self.names))
        if len(kept) > FEATURES_FOR_A_LEVEL // FEATURES_PER_CLUSTER:
            best = [
                telling[: max(MIN_FEATURES_OF_A_NODE, FEATURES_FOR_A_LEVEL // (groups.max() + 1))]
                for groups in levels
                for *_, telling in self._contrasts(sizes, groups.clip(min=0))
            ]
            kept = np.unique(np.concatenate([kept[:0], *best]))
        return self._at(kept)

    def _at(self, kept: np.ndarray) -> "Profile":
        arrays = {name: values[kept] for name, values in vars(self).items() if name != "sums"}
        return replace(self, sums=csr_array(self.sums)[:, kept].toarray(), **arrays)

    def with_rows(self, new: "Profile", sizes: np.ndarray, clusters: np.ndarray) -> "Profile":
        """`new` is of further rows, which `sizes` counts by leaf. It may have more leaves.

        Counts that tell only in the new rows are taken to be 0 in the old ones.
        """
        is_known = np.isin(new.names, self.names)
        is_telling = np.isin(new.names, new.pruned(sizes, [clusters]).names) & new.is_count
        known, added = (new._at(np.flatnonzero(m)) for m in (is_known, is_telling & ~is_known))
        sums = np.pad(self.sums, ((0, len(sizes) - len(self.sums)), (0, 0)))
        places = {name: place for place, name in enumerate(self.names)}
        sums[:, [places[name] for name in known.names]] += known.sums
        added = replace(added, positions=self.positions.max(initial=0) + 1 + added.positions)
        joined = (
            np.concatenate([own, vars(added)[name]], axis=-1)
            for name, own in vars(replace(self, sums=sums)).items()
        )
        return Profile(*joined)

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
