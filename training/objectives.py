"""The scores by which trials are ranked. Higher is better."""

from typing import Literal

import numpy as np

from training.data.dataset import DataKind, Dataset
from training.partitions import Graph

Objective = Literal[
    "modularity", "separation", "agreement", "balanced_acc", "knn_acc", "linear_acc"
]


def uses_labels(objective: str) -> bool:
    """Those that do are scores on the validation split, and are named after their columns."""
    return objective in ("balanced_acc", "knn_acc", "linear_acc")


def label_free_objective(kind: DataKind) -> Objective:
    """Distances between raw pixels say little about photos, so those get no graph."""
    return "agreement" if kind is DataKind.PHOTOS else "modularity"


def modularity(assignments: np.ndarray, dataset: Dataset, clusters: int) -> float:
    return Graph.of(dataset, clusters).modularity(assignments)


def separation(assignments: np.ndarray, dataset: Dataset, clusters: int) -> float:
    return Graph.of(dataset, clusters).separation(assignments, clusters)


ON_THE_GRAPH = {"modularity": modularity, "separation": separation}
"""The objectives that need only the assignments and the neighbour graph."""


def agreement(first: np.ndarray, second: np.ndarray, clusters: int) -> float:
    """How much more often than by chance two views of a sample share a cluster; at best 1.

    Cohen's kappa would divide by one minus the chance rate, and so give full marks to a trial
    that only splits off a few outliers. Dividing by a constant does not.
    """
    shares = [np.bincount(view, minlength=clusters) / len(view) for view in (first, second)]
    return float(((first == second).mean() - shares[0] @ shares[1]) / (1 - 1 / clusters))
