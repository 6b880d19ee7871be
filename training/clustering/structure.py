"""Tests the data against Gaussian noise for each K, before any trial, as a gap statistic does."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from training.clustering.embeddings import eigenvectors, fit_components, on_the_sphere
from training.clustering.kmeans import fit_kmeans
from training.data.dataset import Dataset
from training.graph.neighbours import nearest_neighbours
from training.graph.partitions import MAX_PARTS, Graph
from training.loop.device_data import as_float

MAX_ROWS = 3000
COMPONENTS = 50
SMOOTHING = 3
OVERCLUSTER = 3
SUPPORT_TIE = 0.005


@dataclass(frozen=True)
class Evidence:
    """For one K: the best of a few quick clusterings, against that of a Gaussian like the data."""

    clusters: int
    leak: float
    noise_leak: float
    support: float
    """How much better separated the data's clusters are than the noise's."""


def weigh_evidence(dataset: Dataset, counts: range, seed: int) -> list[Evidence]:
    random = np.random.default_rng(seed)
    rows = random.permutation(len(dataset))[: max(MAX_ROWS, 10 * counts[-1])]
    # Rows of one length would put noise on a ring, which is easy to cut. Only counts need them.
    is_counts = "tfidf" in dataset.sound_rescalings
    rescale = dataset.rescalings["tfidf"] if is_counts else nn.Identity()
    flat = rescale(as_float(torch.tensor(dataset.x[rows]))).flatten(1).numpy()
    x, _ = fit_components(flat, COMPONENTS, seed, len(flat))
    noise = random.normal(size=x.shape) * x.std(axis=0)
    pairs = zip(counts, _best_cuts(x, counts, seed), _best_cuts(noise, counts, seed), strict=True)
    return [
        Evidence(count, leak, noise_leak, separation - noise_separation)
        for count, (separation, leak), (noise_separation, noise_leak) in pairs
    ]


def best_supported(evidence: list[Evidence]) -> int:
    """Of those that are as good as tied, the fewest clusters."""
    best = max(item.support for item in evidence)
    return min(item.clusters for item in evidence if item.support >= best - SUPPORT_TIE)


def _best_cuts(x: np.ndarray, counts: range, seed: int) -> list[tuple[float, float]]:
    """For each count, the best separation that is found, and the leak that goes with it."""

    def kmeans(points: np.ndarray, clusters: int) -> np.ndarray:
        return fit_kmeans(points, clusters, seed, restarts=2)(points)

    graph = Graph.of(Dataset(x, neighbours=nearest_neighbours(x)), counts[-1])
    many = min(OVERCLUSTER * counts[-1], len(x), MAX_PARTS)
    vectors = eigenvectors(graph.edges, min(2 * counts[-1], MAX_PARTS), seed)
    parts = kmeans(on_the_sphere(vectors, many), many)
    cuts = []
    for count in counts:
        rough = (
            kmeans(x, count),
            kmeans(on_the_sphere(vectors, count), count),
            graph.merging(parts, many, count, SMOOTHING)[parts],
        )
        smooth = (graph.smoothed(assignments, SMOOTHING) for assignments in rough)
        scored = ((graph.separation(a, count), graph.leaks(a, count).mean()) for a in smooth)
        cuts.append(max(scored))
    return cuts
