"""Internal cluster validity indices. None is trustworthy alone; `estimator.py` weighs them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import entr

from training.clustering.metrics import contingency
from training.clustering.partitions import Graph
from training.core.dataset import USUAL_NEIGHBOURS, Dataset
from training.selection.validity.reference import LEVELS, TINY, Geometry, Reference

Indices = dict[str, float]

MIN_LEAK = 0.003
SHRINKAGE = 0.03
LONG_EDGE = 0.98
STEPS = 12
"""The line from one cluster's centre to another's is cut into this many bins."""


@dataclass(frozen=True)
class Partition:
    """A clustering of the reference rows, with no empty cluster."""

    labels: np.ndarray

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels)

    @cached_property
    def shares(self) -> np.ndarray:
        return self.sizes / len(self.labels)

    @cached_property
    def members(self) -> np.ndarray:
        return np.eye(len(self.sizes), dtype=np.float32)[self.labels]

    def means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.labels, values) / self.sizes


def measure(assignments: np.ndarray, dataset: Dataset, clusters: int) -> Indices:
    """Those that depend on the scaling are means over the scalings."""
    reference = Reference.of(dataset)
    partition = Partition(np.unique(assignments[reference.rows], return_inverse=True)[1])
    # Copies of a row count once, if the reference has all the rows that differ.
    counted = assignments[reference.rows] if reference.is_whole else assignments
    found = _of_sizes(counted, clusters) | _of_columns(partition, reference)
    found |= _of_fused_graph(assignments, Graph.of(dataset, clusters), clusters)
    each = [
        _of_graph(partition, geometry)
        | _of_tree(partition, geometry)
        | _of_centres(partition, geometry)
        | _of_data(geometry)
        for geometry in reference.geometries
    ]
    return found | {name: sum(indices[name] for indices in each) / len(each) for name in each[0]}


def _of_sizes(assignments: np.ndarray, clusters: int) -> Indices:
    shares = np.bincount(assignments, minlength=clusters) / len(assignments)
    divergence = np.log(clusters) - entr(shares).sum()
    return {
        "log_clusters": np.log(clusters),
        "size_entropy": 1 - divergence / np.log(clusters),
        "log_imbalance": np.log(max(divergence, 0) + 0.003),
        "smallest": np.log(clusters * shares.min() + 0.01),
        "largest": np.log(clusters * shares.max()),
    }


def _of_fused_graph(assignments: np.ndarray, graph: Graph, clusters: int) -> Indices:
    leaks = graph.leaks(assignments, clusters)
    return {
        "fused_modularity": graph.modularity(assignments) / (1 - 1 / clusters),
        "fused_leak": np.log(leaks.mean() + MIN_LEAK),
        "fused_worst_leak": np.log(leaks.max() + MIN_LEAK),
    }


def _of_columns(partition: Partition, reference: Reference) -> Indices:
    """Real groups show in several columns. A split by one discrete column shows in that alone."""
    width, count = reference.levels.shape[1], len(partition.sizes)
    cells = reference.levels + LEVELS * np.arange(width)
    joint = contingency(cells.ravel(), partition.labels.repeat(width), (width * LEVELS, count))
    joint = joint.reshape(width, LEVELS, count) / len(partition.labels)
    own, of_columns = entr(partition.shares).sum(), entr(joint.sum(axis=2)).sum(axis=1)
    shared = (own + of_columns - entr(joint).sum(axis=(1, 2))).clip(min=0)
    explained = shared / (np.minimum(own, of_columns) + TINY)
    return {
        "net_information": np.arcsinh(shared.sum() - own),
        "best_discrete_column": explained[reference.is_discrete].max(initial=0),
        "discrete_share": reference.is_discrete.mean(),
    }


def _of_graph(partition: Partition, geometry: Geometry) -> Indices:
    """How many edges leave the clusters, and whether those are long and lie in thin regions."""
    labels, shares, mutual = partition.labels, partition.shares, geometry.is_mutual
    is_cut = labels[geometry.neighbours] != labels[:, None]
    by_chance = 1 - shares + TINY
    near = partition.means(is_cut[:, :USUAL_NEIGHBOURS].mean(axis=1)) / by_chance
    outside = is_cut.mean(axis=1)
    wide = partition.means(outside) / by_chance
    mutual_cut = (is_cut[:, : mutual.shape[1]] & mutual).sum(axis=1)
    leaks = partition.means(mutual_cut) / (partition.means(mutual.sum(axis=1)) + TINY) / by_chance
    radius = partition.means(geometry.log_radius)
    thinness = geometry.log_radius - radius[labels]
    at_border = partition.means(outside * thinness) / (partition.means(outside) + MIN_LEAK)
    gaps = np.full(len(shares), np.inf)
    np.minimum.at(gaps, labels, np.where(is_cut, geometry.distances, np.inf).min(axis=1))
    gaps = (np.log(gaps) - radius).clip(-2, 1.5)
    return {
        "modularity": shares @ (by_chance * (1 - near)) / (1 - 1 / max(len(shares), 2)),
        "leak": np.log(leaks.mean() + MIN_LEAK),
        "wide_leak": np.log(wide.mean() + MIN_LEAK),
        "border_thinness": at_border.mean() / (geometry.log_radius.std() + 0.01),
        "gap": gaps.mean(),
        "shared_thinness": shares @ at_border / (geometry.log_radius.std() + 0.01),
        "shared_leak": shares @ np.log(wide + MIN_LEAK),
    }


def _of_tree(partition: Partition, geometry: Geometry) -> Indices:
    """Curves that run side by side share neighbours, but only one edge of the spanning tree."""
    tree = geometry.spanning_tree
    is_cut = partition.labels[tree.row] != partition.labels[tree.col]
    inside = np.quantile(tree.data[~is_cut], LONG_EDGE) if not is_cut.all() else np.inf
    ratio = tree.data[is_cut].min(initial=1e6) / inside
    return {
        "tree_cuts": np.log((is_cut.sum() + 1) / len(partition.sizes)).clip(min=0),
        "tree_gap": np.log(np.clip(ratio, 0.5, 2)),
    }


def _of_centres(partition: Partition, geometry: Geometry) -> Indices:
    """How well Gaussians describe the clusters, and how far apart those are."""
    x, labels, shares = geometry.points, partition.labels, partition.shares
    centres = partition.members.T @ x / partition.sizes[:, None]
    lengths = (centres**2).sum(axis=1)
    squares = (x**2).sum(axis=1)[:, None] - 2 * x @ centres.T + lengths
    own = squares[np.arange(len(x)), labels].clip(min=TINY)
    other = (squares + 1e6 * partition.members).min(axis=1).clip(min=TINY)
    silhouettes = partition.means((own**-0.5 - other**-0.5) * np.minimum(own, other) ** 0.5)
    variances, width = partition.means(own) + 1e-4, x.shape[1]

    total = geometry.covariance + SHRINKAGE / width * np.eye(width)
    within = total - (centres.T * shares) @ centres
    directions = np.linalg.solve(within, centres.T)
    products = centres @ directions
    apart = products.diagonal()[:, None] + products.diagonal() - 2 * products
    np.fill_diagonal(apart, 1e6)
    nearest, distances = apart.argmin(axis=1), np.sqrt(apart.min(axis=1).clip(min=TINY))
    valleys = _valleys(partition, x @ directions, products, nearest)
    gain = (np.linalg.slogdet(total)[1] - np.linalg.slogdet(within)[1]) / 2
    return {
        "explained": shares @ lengths,
        "silhouette": shares @ silhouettes,
        "log_variance": shares @ np.log(variances),
        "likelihood_gain": np.arcsinh(gain - entr(shares).sum()),
        "mahalanobis": np.log(distances.clip(0.3, 30)).mean(),
        "valley": valleys.mean(),
        "shared_valley": shares @ valleys,
        "shared_mahalanobis": shares @ np.log(distances.clip(0.3, 30)),
    }


def _valleys(
    partition: Partition, scores: np.ndarray, products: np.ndarray, nearest: np.ndarray
) -> np.ndarray:
    """For each cluster, how far the density falls on the LDA line to the nearest other.

    A tight corner of a larger group has few edges to the rest, but no valley before it.
    """
    count, own = len(nearest), np.arange(len(nearest))
    start = products[own, nearest] - products[own, own]
    end = products[nearest, nearest] - products[nearest, own]
    rows, lines = np.nonzero(partition.members + partition.members[:, nearest])
    along = (scores[rows, nearest[lines]] - scores[rows, lines] - start[lines]) / (
        end - start + TINY
    )[lines]
    bins = (STEPS * (along + 1)).round().clip(0, 3 * STEPS).astype(int)
    counts = contingency(lines, bins, (count, 3 * STEPS + 1)).astype(float)
    density = 0.3 + gaussian_filter1d(counts, 1.0, axis=1)[:, STEPS : 2 * STEPS + 1]
    return np.log(np.minimum(density[:, 0], density[:, -1]) / density.min(axis=1)).clip(max=3)


def _of_data(geometry: Geometry) -> Indices:
    """The same for every clustering. They say which of the other indices to believe."""
    return {
        "log_rows": np.log(len(geometry.points)),
        "dimensions": -np.log((geometry.covariance**2).sum() + TINY),
        "log_radius": geometry.log_radius.mean(),
        "mutual_share": geometry.is_mutual.mean(),
    }
