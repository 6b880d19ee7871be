"""Picks the rows to label: typical ones where there is no hint yet, and then doubtful ones."""

from dataclasses import dataclass

import numpy as np

from training.answer.leaves import Leaves

COVER_PER_CLUSTER = 2
DOUBTFUL_SHARE = 0.25
DOUBTFUL_PER_QUESTION = 8
"""The least confident rows count as doubtful: that share, or so many for each that is asked."""

DISCOUNT_PER_HINT = 3


@dataclass(frozen=True)
class Questions:
    """Each array has an entry for each row of the answer."""

    clusters: np.ndarray
    leaves: np.ndarray
    confidence: np.ndarray
    novelty: np.ndarray
    is_hinted: np.ndarray
    tree: Leaves

    def rows_to_ask(self, count: int) -> np.ndarray:
        uncovered = np.setdiff1d(self.clusters, self.clusters[self.is_hinted])
        covering = count if not self.is_hinted.any() else COVER_PER_CLUSTER * len(uncovered)
        typical = self._typical(uncovered, min(count, covering))
        is_open = ~self.is_hinted
        is_open[typical] = False
        return np.concatenate([typical, self._doubtful(is_open, count - len(typical))])

    def _typical(self, clusters: np.ndarray, count: int) -> np.ndarray:
        """Each cluster is cut into parts, more for a larger one, and each part gives one row."""
        members = [np.flatnonzero(self.clusters == cluster) for cluster in clusters]
        leaves = [np.unique(self.leaves[rows]) for rows in members]
        sizes, most = np.array(list(map(len, members))), np.array(list(map(len, leaves)))
        quotas = np.zeros(len(clusters), int)
        for _ in range(min(count, most.sum())):
            claims = np.where(quotas < most, np.sqrt(sizes) / (quotas + 1e-3), 0)
            quotas[claims.argmax()] += 1
        chosen = []
        for rows, own, quota in zip(members, leaves, quotas, strict=True):
            for part in self.tree.divided(own, quota) if quota else ():
                inside = rows[np.isin(self.leaves[rows], part)]
                chosen.append(inside[self.novelty[inside].argmin()])
        return np.array(chosen, int)

    def _doubtful(self, is_open: np.ndarray, count: int) -> np.ndarray:
        """From the leaves with the most doubt and the fewest hints.

        Of a leaf's doubtful rows the most typical is taken. An odd one would say little of others.
        """
        rows = np.flatnonzero(is_open)
        rows = rows[np.argsort(self.confidence[rows], kind="stable")]
        rows = rows[: max(DOUBTFUL_PER_QUESTION * count, int(DOUBTFUL_SHARE * len(rows)))]
        rows = rows[np.argsort(self.novelty[rows], kind="stable")]
        leaves, total = self.leaves[rows], self.leaves.max() + 1
        doubt = np.bincount(leaves, 1 - self.confidence[rows] + 1e-9, total)
        hints = np.bincount(self.leaves[self.is_hinted], minlength=total)
        earlier = np.empty(len(rows))
        for place, leaf in enumerate(leaves):
            earlier[place] = hints[leaf]
            hints[leaf] += 1
        gains = doubt[leaves] / (1 + DISCOUNT_PER_HINT * earlier)
        return rows[np.argsort(-gains, kind="stable")[:count]]
