"""The probability that a row is in its right cluster."""

import numpy as np
from scipy.special import expit, logit

from training.clustering.consensus import Consensus
from training.clustering.partitions import Graph
from training.core.dataset import Dataset
from training.selection.validity.estimator import fitted


def calibrated_confidence(
    vote: Consensus, dataset: Dataset, clusters: int, stability: np.ndarray | None, accuracy: float
) -> np.ndarray:
    signs = signs_of_confidence(vote, Graph.of(dataset, clusters), stability, accuracy)
    return expit(fitted("confidence").logit(signs)).round(6)


def signs_of_confidence(
    consensus: Consensus, graph: Graph, stability: np.ndarray | None, accuracy: float
) -> dict[str, np.ndarray]:
    """`stability` is that of each cluster, and `accuracy` what the members are expected to have."""
    clusters, neighbours = consensus.assignments, graph.neighbours[:, : 3 * graph.reach]
    stability = np.zeros(clusters.max() + 1) if stability is None else stability
    alike = (clusters[neighbours] == clusters[:, None]).mean(axis=1)
    return {
        "accuracy": logit(accuracy),
        "votes": consensus.confidence,
        "mean_votes": consensus.confidence.mean(),
        "neighbours": alike,
        "mean_neighbours": alike.mean(),
        "stability": stability[clusters],
        "mean_stability": stability[clusters].mean(),
    }
