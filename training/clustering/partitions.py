"""Measures and improves a clustering on the neighbour graph, without labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from training.clustering.metrics import contingency
from training.core.dataset import Dataset
from training.core.neighbours.exact import adjacency
from training.core.sampling import sampled_rows

BALANCE_WEIGHT = 0.01
BALANCE_FLOOR = 0.005
"""Sizes whose divergence from equal ones is below this count as equal."""

BALANCE_REACH = 0.1
"""Sizes whose divergence is above this are plainly unequal, and no more so by being further off."""

COLLAPSE_WEIGHT = 0.03

MAX_PARTS = 600
"""Merging takes time that grows with the cube of their number."""

SIZE_EXPONENTS = (0.0, 0.2, 0.5)
"""How much a merge favours equal sizes: 0 is the normalised cut, and 1 would be modularity."""

MAX_SCORED_ROWS = 50_000
"""Of more, every trial is scored on the edges that leave the same sample of this many."""

MAX_VOTES_AT_ONCE = 2**20

Pairs = tuple[np.ndarray, np.ndarray]
"""The two ends of some edges."""


@dataclass(frozen=True)
class Graph:
    """A k-NN graph, with the scores, smoothing and merging of clusterings on it."""

    neighbours: np.ndarray
    reach: int
    """How many of each sample's neighbours count as near."""

    @classmethod
    def of(cls, dataset: Dataset, clusters: int) -> "Graph":
        assert dataset.neighbours is not None
        reach = dataset.problem(clusters).neighbours
        return dataset.derived.setdefault(reach, cls(dataset.neighbours, reach))

    @cached_property
    def edges(self) -> sparse.csr_array:
        directed = adjacency(self.neighbours[:, : self.reach])
        return (directed + directed.T).tocsr()

    @cached_property
    def _scored_rows(self) -> np.ndarray:
        return sampled_rows(len(self.neighbours), MAX_SCORED_ROWS)

    @cached_property
    def _near_pairs(self) -> Pairs:
        near = self.neighbours[self._scored_rows, : self.reach]
        return self._scored_rows.repeat(near.shape[1]), near.ravel()

    @cached_property
    def _mutual_pairs(self) -> Pairs:
        """Edges of the mutual k-NN graph. Outliers have few, so they count for little."""
        rows, near = self._scored_rows, self.neighbours[:, : 2 * self.reach]
        of_rows = near[rows]
        is_mutual = np.stack([(near[n] == rows[:, None]).any(axis=1) for n in of_rows.T], axis=1)
        return rows.repeat(is_mutual.sum(axis=1)), of_rows[is_mutual]

    def modularity(self, assignments: np.ndarray) -> float:
        """The share of neighbour edges that stay inside a cluster, less what chance would give."""
        first, second = self._near_pairs
        shares = np.bincount(assignments) / len(assignments)
        return float((assignments[first] == assignments[second]).mean() - shares @ shares)

    def leaks(self, assignments: np.ndarray, clusters: int) -> np.ndarray:
        """Each cluster's leak: its normalised cut, over that of a random cluster."""
        table = _edge_shares(self._mutual_pairs, assignments, clusters)
        volumes = table.sum(axis=1)
        by_chance = volumes * (1 - volumes)
        leaving = volumes - table.diagonal()
        return np.divide(leaving, by_chance, out=np.ones(clusters), where=by_chance > 1e-12)

    def separation(self, assignments: np.ndarray, clusters: int) -> float:
        """One less the mean leak, in which a small cluster counts as much as a large one."""
        leak = self.leaks(assignments, clusters).mean()
        return float(1 - leak + size_bonus(assignments, clusters))

    def smoothed(self, assignments: np.ndarray, rounds: int) -> np.ndarray:
        """Move each sample to the cluster of most of its neighbours. In a tie it stays.

        A cluster that is smaller than a neighbourhood would vanish, so its samples stay too.
        """
        for _ in range(rounds):
            moved = np.concatenate(list(self._majorities(assignments)))
            assignments = np.where(np.isin(assignments, moved), moved, assignments)
        return assignments

    def _majorities(self, assignments: np.ndarray) -> Iterator[np.ndarray]:
        edges, clusters = self.edges, int(assignments.max()) + 1
        step = max(1, MAX_VOTES_AT_ONCE // clusters)
        for start in range(0, len(assignments), step):
            bounds = edges.indptr[start : start + step + 1]
            own = slice(bounds[0], bounds[-1])
            entries = (edges.data[own], assignments[edges.indices[own]], bounds - bounds[0])
            votes = sparse.csr_array(entries, shape=(len(bounds) - 1, clusters)).toarray()
            votes[np.arange(len(votes)), assignments[start : start + step]] += 0.5
            yield votes.argmax(axis=1)

    def merging(self, parts: np.ndarray, count: int, clusters: int, smoothing: int) -> np.ndarray:
        """Return the cluster that each of `count` parts joins, in the best of a few merges."""
        table = _edge_shares(self._near_pairs, parts, count)
        return max(
            (_merged_greedily(table, clusters, exponent) for exponent in SIZE_EXPONENTS),
            key=lambda joins: self.separation(self.smoothed(joins[parts], smoothing), clusters),
        )


def size_bonus(
    assignments: np.ndarray,
    clusters: int,
    weight: float = BALANCE_WEIGHT,
    reach: float = BALANCE_REACH,
) -> float:
    """A small reward for equal sizes, by the KL divergence of the sizes from uniform.

    Once sizes are plainly unequal the bonus is flat, so it does not pull such clusters out of
    shape. It falls again, to 0, only as one cluster takes all but a few outliers.
    """
    shares = np.bincount(assignments, minlength=clusters) / len(assignments)
    divergence = xlogy(shares, shares * clusters).sum()
    balance = np.log((reach + BALANCE_FLOOR) / (min(divergence, reach) + BALANCE_FLOOR))
    return weight * balance + COLLAPSE_WEIGHT * (1 - (divergence / np.log(clusters)) ** 2)


def _edge_shares(pairs: Pairs, assignments: np.ndarray, clusters: int) -> np.ndarray:
    counts = contingency(assignments[pairs[0]], assignments[pairs[1]], (clusters, clusters))
    return (counts + counts.T) / max(2 * counts.sum(), 1)


def _merged_greedily(shares: np.ndarray, clusters: int, exponent: float) -> np.ndarray:
    def worth(inside: np.ndarray, volume: np.ndarray) -> np.ndarray:
        return volume**exponent * (inside / volume - volume)

    is_used = shares.sum(axis=1) > 0
    table = shares[np.ix_(is_used, is_used)]
    joins = (np.cumsum(is_used) - 1).clip(min=0)
    while len(table) > clusters:
        inside, volume = table.diagonal(), table.sum(axis=1)
        alone = worth(inside, volume)
        together = worth(inside[:, None] + inside + 2 * table, volume[:, None] + volume)
        gains = together - alone[:, None] - alone
        np.fill_diagonal(gains, -np.inf)
        kept, gone = sorted(np.unravel_index(gains.argmax(), gains.shape))
        table[kept] += table[gone]
        table[:, kept] += table[:, gone]
        table = np.delete(np.delete(table, gone, axis=0), gone, axis=1)
        joins = np.where(joins == gone, kept, joins - (joins > gone))
    return joins
