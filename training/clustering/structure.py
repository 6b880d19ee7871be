"""Tests the data against Gaussian noise for each K, before any trial, as a gap statistic does."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from training.clustering.embeddings import fit_components
from training.clustering.quick_cuts import COMPONENTS, graph_of, quick_cuts
from training.core.dataset import Dataset
from training.core.sampling import distinct_rows, sampled_rows
from training.networks.inference import as_float

MAX_ROWS = 3000
SUPPORT_TIE = 0.005
MAX_USUAL_CLUSTERS = 500
MIN_MEAN_SIZE = 12
SHORT_RANGE = 24
"""Of so many counts, each is weighed, and compared with noise."""


@dataclass(frozen=True)
class Evidence:
    """For one K: the best of a few quick clusterings, against that of a Gaussian like the data."""

    clusters: int
    leak: float | None
    noise_leak: float | None
    support: float
    """Decides the number. By default, how much better separated the data is than the noise."""

    certainty: float | None = None
    """The share of the samples that are expected to stay together if another number is right."""

    is_good: bool | None = None


def usual_counts(dataset: Dataset, least: int) -> range:
    """The numbers of clusters to weigh if the user gives none."""
    different = len(
        distinct_rows(dataset.x[sampled_rows(len(dataset), MAX_USUAL_CLUSTERS * MIN_MEAN_SIZE)])[0]
    )
    least = max(least, 2)
    return range(least, max(least, min(MAX_USUAL_CLUSTERS, different // MIN_MEAN_SIZE)) + 1)


def weigh_evidence(
    dataset: Dataset, counts: range, seed: int, rescale: nn.Module | None = None
) -> list[Evidence]:
    random = np.random.default_rng(seed)
    rows = random.permutation(len(dataset))[: max(MAX_ROWS, 10 * counts[-1])]
    # Rows of one length would put noise on a ring, which is easy to cut. Only counts need them.
    is_counts = "tfidf" in dataset.sound_rescalings
    rescale = dataset.rescalings["tfidf"] if is_counts else rescale or nn.Identity()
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
    evidence = [item for item in evidence if item.is_good] or evidence
    best = max(item.support for item in evidence)
    return min(item.clusters for item in evidence if item.support >= best - SUPPORT_TIE)


def _best_cuts(x: np.ndarray, counts: range, seed: int) -> list[tuple[float, float]]:
    """For each count, the best separation that is found, and the leak that goes with it."""
    graph = graph_of(x, counts[-1])
    return [
        max((graph.separation(cut, count), graph.leaks(cut, count).mean()) for cut in cuts)
        for count, cuts in zip(counts, quick_cuts(x, graph, counts, seed), strict=True)
    ]
