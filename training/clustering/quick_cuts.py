"""A few quick clusterings of some points, for where a pool of trials would take too long."""

from collections.abc import Iterator

import numpy as np

from training.clustering.embeddings import (
    Assign,
    by_nearest,
    diffused,
    eigenvectors,
    fit_components,
    on_the_sphere,
)
from training.clustering.kmeans import fit_kmeans
from training.clustering.partitions import MAX_PARTS, Graph
from training.core.dataset import Dataset, Problem
from training.core.neighbours.exact import nearest_neighbours

COMPONENTS = 50
SMOOTHING = 3
OVERCLUSTER = 3
MAX_SPECTRAL_CLUSTERS = 50
"""For more, k-means on the diffused points does as well, in a tenth of the time."""


def graph_of(x: np.ndarray, clusters: int) -> Graph:
    return Graph.of(Dataset(x, neighbours=nearest_neighbours(x)), clusters)


def quick_cuts(x: np.ndarray, graph: Graph, counts: range, seed: int) -> Iterator[list[np.ndarray]]:
    """For each count: k-means, spectral clustering, and many spectral clusters merged."""

    def kmeans(points: np.ndarray, clusters: int) -> np.ndarray:
        return fit_kmeans(points, clusters, seed, restarts=2)(points)

    if counts[0] > MAX_SPECTRAL_CLUSTERS:
        points = diffused(graph.edges, x)
        yield from ([graph.smoothed(kmeans(points, count), SMOOTHING)] for count in counts)
        return
    many = min(OVERCLUSTER * counts[-1], len(x))
    vectors = eigenvectors(graph.edges, 2 * counts[-1], seed)
    parts = kmeans(on_the_sphere(vectors, many), many)
    for count in counts:
        rough = (
            kmeans(x, count),
            kmeans(on_the_sphere(vectors, count), count),
            graph.merging(parts, many, count, SMOOTHING)[parts],
        )
        yield [graph.smoothed(assignments, SMOOTHING) for assignments in rough]


def diffusion_cut(x: np.ndarray, graph: Graph, clusters: int, seed: int) -> np.ndarray:
    """Many k-means clusters of the diffused points, merged. It needs no eigenvectors."""
    many, points = min(OVERCLUSTER * clusters, len(x), MAX_PARTS), diffused(graph.edges, x)
    parts = fit_kmeans(points, max(many, clusters), seed, restarts=2)(points)
    if many > clusters:
        parts = graph.merging(parts, many, clusters, SMOOTHING)[parts]
    return graph.smoothed(parts, SMOOTHING)


def fit_best_cut(features: np.ndarray, problem: Problem, seed: int) -> Assign:
    """The quick clustering that is best separated on the features' own graph."""
    x, reduce = fit_components(features, COMPONENTS, seed)
    clusters, graph = problem.clusters, graph_of(x, problem.clusters)
    (cuts,) = quick_cuts(x, graph, range(clusters, clusters + 1), seed)
    best = max(cuts, key=lambda cut: graph.separation(cut, clusters))
    assign = by_nearest(x, best, problem.samples)
    return lambda rows: assign(reduce(rows))
