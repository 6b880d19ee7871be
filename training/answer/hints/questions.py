"""Picks the rows to label: a spread where there is no hint yet, and then doubtful ones.

Within a part of the data the choice is random. Typical rows would be easier than the rest, and
flatter the estimated accuracy.
"""

from dataclasses import dataclass

import numpy as np

from training.answer.stored_leaves import StoredLeaves

COVER_PER_CLUSTER = 2
DOUBTFUL_SHARE = 0.25
DOUBTFUL_PER_QUESTION = 8
"""The least confident rows count as doubtful: that share, or so many for each that is asked."""

CHECKED_SHARE = 1 / 3
"""Of later questions, these go anywhere. Or an answer that is sure and wrong would stay unseen."""

DISCOUNT_PER_HINT = 3


@dataclass(frozen=True)
class Questions:
    """Each array has an entry for each row of the answer."""

    clusters: np.ndarray
    leaves: np.ndarray
    confidence: np.ndarray
    is_hinted: np.ndarray
    stored: StoredLeaves

    def rows_to_ask(self, count: int) -> np.ndarray:
        uncovered = np.setdiff1d(self.clusters, self.clusters[self.is_hinted])
        covering = count if not self.is_hinted.any() else COVER_PER_CLUSTER * len(uncovered)
        spread = self._covering(uncovered, min(count, covering))
        is_open = ~self.is_hinted
        is_open[spread] = False
        left, open_rows = count - len(spread), np.flatnonzero(is_open)
        checks = self._by_leaf(open_rows, np.ones(len(is_open)), int(CHECKED_SHARE * left + 0.5))
        is_open[checks] = False
        doubtful = self._doubtful(np.flatnonzero(is_open), left - len(checks))
        return np.concatenate([spread, doubtful, checks])

    def _covering(self, clusters: np.ndarray, count: int) -> np.ndarray:
        """Each cluster is cut into parts, more for a larger one, and each part gives one row."""
        members = [np.flatnonzero(self.clusters == cluster) for cluster in clusters]
        leaves = [np.unique(self.leaves[rows]) for rows in members]
        sizes, most = np.array(list(map(len, members))), np.array(list(map(len, leaves)))
        quotas = np.zeros(len(clusters), int)
        for _ in range(min(count, most.sum())):
            claims = np.where(quotas < most, np.sqrt(sizes) / (quotas + 1e-3), 0)
            quotas[claims.argmax()] += 1
        chosen, random = [], np.random.default_rng(0)
        for rows, own, quota in zip(members, leaves, quotas, strict=True):
            for part in self.stored.tree.divided(self.stored.leaves, own, quota) if quota else ():
                inside = rows[np.isin(self.leaves[rows], part)]
                chosen.append(random.choice(inside))
        return np.array(chosen, int)

    def _doubtful(self, rows: np.ndarray, count: int) -> np.ndarray:
        rows = rows[np.argsort(self.confidence[rows], kind="stable")]
        rows = rows[: max(DOUBTFUL_PER_QUESTION * count, int(DOUBTFUL_SHARE * len(rows)))]
        return self._by_leaf(rows, 1 - self.confidence + 1e-9, count)

    def _by_leaf(self, rows: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
        """Some of these rows, from the leaves in which they weigh most and hints are fewest."""
        rows = np.random.default_rng(0).permutation(rows)
        leaves, total = self.leaves[rows], self.leaves.max() + 1
        hints = np.bincount(self.leaves[self.is_hinted], minlength=total)
        earlier = np.empty(len(rows))
        for place, leaf in enumerate(leaves):
            earlier[place] = hints[leaf]
            hints[leaf] += 1
        gains = np.bincount(leaves, weights[rows], total)[leaves] / (
            1 + DISCOUNT_PER_HINT * earlier
        )
        return rows[np.argsort(-gains, kind="stable")[:count]]
