"""Agglomerative clusterings: their cuts, and how long their groups persist."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin

MAX_ROWS = 3000
"""They take the distances of all pairs."""

MAX_LIFETIME = 3.0
VOLUME_POWER = 0.8
"""With 1, this is the Paris algorithm (Bonald et al., 2018). Less keeps rare groups apart."""

CHANCE_LINKS = 1e-3
"""So many times the links that chance would give are added, so that all parts can be joined."""


def ward(x: np.ndarray, clusters: int) -> np.ndarray:
    return fcluster(ward_linkage(x), clusters, "maxclust") - 1


def by_density(x: np.ndarray, clusters: int, neighbours: int, min_size: int) -> np.ndarray:
    """HDBSCAN's hierarchy, cut at its highest splits that leave `min_size` rows on each side.

    scikit-learn's HDBSCAN cannot be told the number of clusters. The rows that it would call noise
    join the cluster that is nearest.
    """
    tree = density_linkage(x, neighbours)
    sizes = np.concatenate([np.ones(len(x)), tree[:, 3]])
    min_size = min(min_size, np.sort(sizes[tree[:, :2].astype(int)].min(axis=1))[1 - clusters :][0])
    return Hierarchy.of(tree, np.arange(len(x)), min_size, clusters).cut(clusters, x)


def ward_linkage(x: np.ndarray) -> np.ndarray:
    return linkage(squareform(euclidean_distances(x.astype(float)), checks=False), "ward")


def density_linkage(x: np.ndarray, neighbours: int) -> np.ndarray:
    distances, reach = euclidean_distances(x.astype(float)), min(neighbours, len(x) - 1)
    core = np.partition(distances, reach, axis=1)[:, reach]
    reachability = np.maximum(distances, np.maximum.outer(core, core))
    return linkage(squareform(reachability, checks=False), "single")


def graph_linkage(links: np.ndarray, power: float = VOLUME_POWER) -> np.ndarray:
    """Join a graph's parts, those first that share the most links for their volumes.

    `links` counts the edges between each pair of parts, and within each. The result has SciPy's
    form.
    """
    volumes, count = links.sum(axis=1) + 1e-9, len(links)
    links = links + CHANCE_LINKS * np.outer(volumes, volumes) / volumes.sum()
    np.fill_diagonal(links, 0)
    ties = links / np.outer(volumes, volumes) ** power
    nodes, sizes, tree = np.arange(count), np.ones(count), np.empty((count - 1, 4))
    for step in range(count - 1):
        kept, gone = divmod(ties.argmax(), count)
        sizes[kept] += sizes[gone]
        tree[step] = nodes[kept], nodes[gone], 1 / ties[kept, gone], sizes[kept]
        links[kept] += links[gone]
        links[kept, [kept, gone]] = links[gone] = links[:, gone] = ties[gone] = ties[:, gone] = 0
        links[:, kept] = links[kept]
        volumes[kept] += volumes[gone]
        ties[kept] = ties[:, kept] = links[kept] / (volumes[kept] * volumes) ** power
        nodes[kept] = count + step
    tree[:, 2] = np.maximum.accumulate(tree[:, 2])
    return tree


@dataclass(frozen=True)
class Hierarchy:
    """A linkage's highest splits. Each makes two groups, whose rows are runs of `order`."""

    order: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    heights: np.ndarray
    """Of each split, from the top."""

    lifetimes: np.ndarray
    """Of each group: the log of how far the height falls until it splits or loses half its rows."""

    @classmethod
    def of(cls, tree: np.ndarray, part_of_row: np.ndarray, min_size: int, most: int) -> "Hierarchy":
        """`tree` joins the parts. A branch of fewer than `min_size` rows makes no split."""
        parts, branches = len(tree) + 1, tree[:, :2].astype(int)
        sizes = np.bincount(part_of_row, minlength=2 * parts - 1)
        for node, (left, right) in enumerate(branches, parts):
            sizes[node] = sizes[left] + sizes[right]
        starts = np.zeros_like(sizes)
        for node, (left, right) in reversed(list(enumerate(branches, parts))):
            starts[left], starts[right] = starts[node], starts[node] + sizes[left]
        lowest = tree[tree[:, 2] > 0, 2].min(initial=tree[-1, 2] + 1e-12)
        heights = np.log(np.concatenate([np.zeros(parts), tree[:, 2]]).clip(min=lowest))
        is_split = np.concatenate([np.zeros(parts, bool), sizes[branches].min(axis=1) >= min_size])
        splits = np.flatnonzero(is_split)[::-1][:most]

        def end_of(group: int) -> int:
            node = group
            while node >= parts and not is_split[node] and 2 * sizes[node] > sizes[group]:
                node = max(branches[node - parts], key=sizes.__getitem__)
            return node

        groups = branches[splits - parts].ravel()
        lifetimes = heights[splits].repeat(2) - heights[list(map(end_of, groups))]
        order = np.argsort(starts[part_of_row], kind="stable")
        return cls(order, starts[groups], sizes[groups], heights[splits], lifetimes)

    def cut(self, count: int, x: np.ndarray) -> np.ndarray:
        """Rows of `x` that are in no group join the nearest row that is."""
        found = np.full(len(x), -1)
        for group in range(2 * count - 2)[: len(self.sizes)][::-1]:
            rows = self.order[self.starts[group] :][: self.sizes[group]]
            if (found[rows] < 0).all():  # Lower splits come first, so this is not split further.
                found[rows] = found.max() + 1
        if (is_left := found < 0).all():
            return found + 1
        if is_left.any():
            found[is_left] = found[~is_left][pairwise_distances_argmin(x[is_left], x[~is_left])]
        return found

    def gap(self, count: int) -> float:
        """The log of how far the height falls while there are `count` groups."""
        if count - 2 >= len(self.heights):
            return 0.0
        if count - 1 == len(self.heights):
            return float(min(self.lifetimes[-2:].min(), MAX_LIFETIME))
        return float(min(self.heights[count - 2] - self.heights[count - 1], MAX_LIFETIME))

    def persistence(self, assignments: np.ndarray) -> np.ndarray:
        """For each cluster, the longest lifetime of a group, discounted as the two differ."""
        members = np.zeros((len(self.order) + 1, assignments.max() + 1), np.int32)
        members[np.arange(1, len(members)), assignments[self.order]] = 1
        counts = members.cumsum(axis=0, dtype=np.int32)
        shared = counts[self.starts + self.sizes] - counts[self.starts]
        jaccard = shared / (self.sizes[:, None] + counts[-1] - shared)
        return (jaccard**4 * self.lifetimes.clip(max=MAX_LIFETIME)[:, None]).max(axis=0, initial=0)
