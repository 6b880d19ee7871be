"""The tree of an answer: nested groupings of its leaves, one of which is the clusters."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from training.answer.leaves import Leaves
from training.clustering.hierarchies import VOLUME_POWER, graph_linkage
from training.core.neighbours.exact import adjacency

MAX_LEVELS = 12
LEVEL_STEP = 1.6
"""A level has at least so many times the groups of the one above, unless it is striking."""

STRIKING_GAP = 1.0
MIN_BROAD_GROUPS = 2


@dataclass(frozen=True)
class Merges:
    """An order in which some leaves are joined, until they are one group."""

    leaves: np.ndarray
    pairs: np.ndarray
    """For each step, the positions in `leaves` of one leaf of each side."""

    heights: np.ndarray

    @classmethod
    def of(cls, links: np.ndarray, leaves: np.ndarray, bounds: Sequence[np.ndarray]) -> "Merges":
        """`bounds` are nested groupings of all leaves, finest first. Each becomes a cut."""
        links, count = links[np.ix_(leaves, leaves)].astype(float), len(leaves)
        stages = [np.arange(count), *(each[leaves] for each in bounds), np.zeros(count, int)]
        # Above the last bound, groups of like size are wanted, and not one that takes in the rest.
        powers = [*[VOLUME_POWER] * len(bounds), 1]
        steps = [
            step
            for (fine, coarse), power in zip(pairwise(stages), powers, strict=True)
            for step in sorted(_joins(links, fine, coarse, power))
        ]
        heights, *pairs = np.reshape(steps, (-1, 3)).T
        return cls(leaves, np.column_stack(pairs).astype(int), heights)

    def cut(self, count: int) -> np.ndarray:
        """The group of each of `leaves`."""
        pairs, shape = self.pairs[: len(self.leaves) - count], (len(self.leaves),) * 2
        return connected_components(coo_array((np.ones(len(pairs)), pairs.T), shape), False)[1]

    def gap(self, count: int) -> float:
        """How long that many groups persist: the log of the next join's height over the last's."""
        last, following = self.heights[len(self.leaves) - count - 1 :][:2]
        return float(np.log(following / last))


def _joins(
    links: np.ndarray, fine: np.ndarray, coarse: np.ndarray, power: float
) -> Iterator[tuple[float, int, int]]:
    """Join the fine groups within each coarse one."""
    _, firsts, groups = np.unique(fine, return_index=True, return_inverse=True)
    members = adjacency(groups[:, None], len(firsts))
    between = members.T @ links @ members
    for group in np.unique(coarse):
        own = np.flatnonzero(coarse[firsts] == group)
        leaf_of_node = firsts[own].tolist()
        for step, (left, right, height, _) in enumerate(
            graph_linkage(between[np.ix_(own, own)], power)
        ):
            leaf_of_node.append(leaf_of_node[int(left)])
            # Where heights tie, a group's joins must still be sorted in their order.
            yield height * (1 + 1e-9 * step), leaf_of_node[-1], leaf_of_node[int(right)]


@dataclass(frozen=True)
class Tree:
    levels: np.ndarray
    """For each level from the broadest, each leaf's group, or -1 if it has no row."""

    @classmethod
    def grown(cls, leaves: Leaves, clusters: np.ndarray, wanted: Iterable[int] = ()) -> "Tree":
        """`clusters` has each leaf's. The levels have the `wanted` sizes, and some that persist."""
        living = np.flatnonzero(leaves.sizes)
        merges = Merges.of(leaves.links, living, [clusters])
        counts = {len(np.unique(clusters[living])), len(living)}
        counts |= {count for count in wanted if MIN_BROAD_GROUPS <= count < len(living)}
        for count in sorted(range(MIN_BROAD_GROUPS, len(living)), key=merges.gap, reverse=True):
            step = min(max(count / other, other / count) for other in counts)
            is_striking = merges.gap(count) > STRIKING_GAP and LEVEL_STEP * count < len(living)
            if len(counts) < MAX_LEVELS and (step >= LEVEL_STEP or is_striking):
                counts.add(count)
        levels = np.full((len(counts), len(clusters)), -1)
        levels[:, living] = [merges.cut(count) for count in sorted(counts)]
        return cls(levels)

    @property
    def counts(self) -> list[int]:
        return (self.levels.max(axis=1) + 1).tolist()

    @property
    def living(self) -> np.ndarray:
        return np.flatnonzero(self.levels[-1] >= 0)

    def level_of(self, clusters: np.ndarray) -> int:
        """The position of the level that the leaves' clusters form."""
        return self.counts.index(len(np.unique(clusters[self.living])))

    def divided(self, leaves: Leaves, own: np.ndarray, count: int) -> list[np.ndarray]:
        """Cut some leaves into `count` parts along the tree, the largest first."""
        groups = Merges.of(leaves.links, own, list(self.levels[-2::-1])).cut(count)
        parts = [own[groups == group] for group in range(count)]
        return sorted(parts, key=lambda part: -leaves.sizes[part].sum())

    def following(self, before: np.ndarray, after: np.ndarray, sizes: np.ndarray) -> "Tree":
        """With the leaves' clusters changed. A cluster hangs where its largest old part did."""
        living, old = self.living, self.level_of(before)
        clusters, by_size = after[living], np.bincount(before, sizes)[before[living]]
        anchors = {c: living[n] for n in np.argsort(by_size, kind="stable") for c in [clusters[n]]}
        broader = self.levels[:old, [anchors[cluster] for cluster in clusters]]
        finer = self.levels[old:, living] * (after.max() + 1) + clusters
        numbered = (
            np.unique(each, return_inverse=True)[1] for each in (*broader, clusters, *finer)
        )
        by_count = {each.max() + 1: each for each in numbered}  # Nested, so of one size they match.
        counts = sorted(count for count in by_count if count >= MIN_BROAD_GROUPS)
        if len(counts) > MAX_LEVELS:
            steps = {
                count: more / count for count, more in pairwise(counts) if count != len(anchors)
            }
            counts.remove(min(steps, key=steps.__getitem__))
        levels = np.full((len(counts), len(after)), -1)
        levels[:, living] = [by_count[count] for count in counts]
        return Tree(levels)

    def without(self, is_empty: np.ndarray) -> "Tree":
        levels, kept = (
            np.full_like(self.levels, -1),
            np.setdiff1d(self.living, np.flatnonzero(is_empty)),
        )
        levels[:, kept] = [np.unique(each, return_inverse=True)[1] for each in self.levels[:, kept]]
        return Tree(levels)
