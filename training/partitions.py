"""Measures and improves a clustering on the neighbour graph, without labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from training.data.dataset import Dataset
from training.data.neighbours import adjacency

BALANCE_WEIGHT = 0.01
BALANCE_FLOOR = 0.005
"""Sizes whose divergence from equal ones is below this count as equal."""

BALANCE_REACH = 0.1
"""Sizes whose divergence is above this are plainly unequal, and no more so by being further off."""

COLLAPSE_WEIGHT = 0.03

MOST_PARTS = 600
"""Merging takes time that grows with the cube of their number."""

SIZE_EXPONENTS = (0.0, 0.2, 0.5)
"""How much a merge favours equal sizes: 0 is the normalised cut, and 1 would be modularity."""


@dataclass(frozen=True)
class Graph:
    neighbours: np.ndarray
    reach: int
    """How many of each sample's neighbours count as near."""

    @classmethod
    def of(cls, dataset: Dataset, clusters: int) -> "Graph":
        assert dataset.neighbours is not None
        return cls(dataset.neighbours, dataset.problem(clusters).neighbours)

    @cached_property
    def edges(self) -> sparse.csr_array:
        directed = adjacency(self.neighbours[:, : self.reach])
        return (directed + directed.T).tocsr()

    @cached_property
    def _mutual_edges(self) -> sparse.csr_array:
        """An outlier has neighbours too, but they do not have it."""
        directed = adjacency(self.neighbours[:, : 2 * self.reach])
        return directed.multiply(directed.T).tocsr()

    def leaks(self, assignments: np.ndarray, clusters: int) -> np.ndarray:
        """Each cluster's share of edges that leave it, over what chance would give."""
        table = _edge_shares(self._mutual_edges, assignments, clusters)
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
            members = _membership(assignments, assignments.max() + 1)
            moved = (self.edges @ members + members / 2).toarray().argmax(axis=1)
            assignments = np.where(np.isin(assignments, moved), moved, assignments)
        return assignments

    def merging(self, parts: np.ndarray, count: int, clusters: int, smoothing: int) -> np.ndarray:
        """Return the cluster that each of `count` parts joins, in the best of a few merges."""
        table = _edge_shares(self.edges, parts, count)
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
    """Clusters that leak little and are also of equal size are rarely so by accident.

    Once sizes are plainly unequal the bonus is flat, so it does not pull such clusters out of
    shape. It falls again, to 0, only as one cluster swallows all but a few outliers.
    """
    shares = np.bincount(assignments, minlength=clusters) / len(assignments)
    divergence = xlogy(shares, shares * clusters).sum()
    balance = np.log((reach + BALANCE_FLOOR) / (min(divergence, reach) + BALANCE_FLOOR))
    return weight * balance + COLLAPSE_WEIGHT * (1 - (divergence / np.log(clusters)) ** 2)


def _membership(assignments: np.ndarray, clusters: int) -> sparse.csr_array:
    return adjacency(assignments[:, None], clusters)


def _edge_shares(edges: sparse.csr_array, assignments: np.ndarray, clusters: int) -> np.ndarray:
    members = _membership(assignments, clusters)
    counts = (members.T @ edges @ members).toarray().astype(np.float64)
    return counts / max(counts.sum(), 1)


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
