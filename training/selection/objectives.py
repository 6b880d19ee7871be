"""The scores by which trials are ranked. Higher is better.

To add one, subclass `Objective` and list it in `OBJECTIVES`; see docs/architecture.md.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from training.clustering.ensembles import (
    Ensemble,
    TrialPool,
    refined_vote,
    weighted_vote,
)
from training.clustering.fusion import fused_graph, fused_graph_of_distinct_rows, neighbour_graph
from training.clustering.metrics import Scores
from training.clustering.partitions import Graph
from training.clustering.structure import SHORT_RANGE, Evidence, best_supported, weigh_evidence
from training.core.dataset import DataKind, Dataset
from training.selection.validity.accuracy import expected_accuracy
from training.selection.validity.counts import weigh_counts
from training.selection.validity.reference import Reference
from training.selection.validity.spaces import spaces_of
from training.selection.validity.vote import posterior_vote

MAX_FUSED_ROWS = 100_000
"""For more, a graph for each scaling would take longer than all the trials."""


@dataclass(frozen=True)
class Outcome:
    """One clustering or classification of one split: what an objective scores."""

    assignments: np.ndarray
    """Each sample's cluster, from 0. Some clusters may be empty."""

    dataset: Dataset
    clusters: int
    scores: Scores
    """The columns that need labels, such as `acc`. Empty unless the objective `needs_labels`."""

    views: tuple[np.ndarray, np.ndarray] | None = None
    """The clusters of two augmented views of the same samples, if the objective `needs_views`."""

    @property
    def graph(self) -> Graph:
        return Graph.of(self.dataset, self.clusters)


class Objective(ABC):
    """A score, what must be prepared for it, and how the trials that it ranks are combined."""

    name: str
    needs_labels = False
    """If so, it is scored on a validation split. If not, it is given no labels."""

    task: str | None = None
    """The one task that it can rank, if that has no assignments."""

    needs_views = False
    probe: Literal["knn", "linear"] | None = None
    """The probe that must be fitted at every evaluation."""

    fuses_graph = False
    """Whether it measures under several preprocessings, and the data is tested against noise."""

    picks_clusters = False
    """Whether a sweep may leave out `data.clusters`."""

    takes_sizes = False
    is_calibrated = False
    """Whether its score estimates the accuracy."""

    max_cluster_share = 0.99
    """A trial with this share of the samples in one cluster has collapsed."""

    ensemble_note = ""
    """For the report: what `combine` does beyond a vote."""

    def needs_graph(self, kind: DataKind) -> bool:
        return False

    def neighbours(self, dataset: Dataset) -> np.ndarray:
        """The graph on which trials are scored, merged and smoothed."""
        return neighbour_graph(dataset.x)

    @abstractmethod
    def score(self, outcome: Outcome) -> float | None:
        """None if it needs a network, which a vote of several trials does not have."""

    def combine(self, pool: TrialPool) -> Ensemble:
        return weighted_vote(pool)

    def evidence(self, dataset: Dataset, counts: range, seed: int) -> list[Evidence]:
        return weigh_evidence(dataset, counts, seed)


class Modularity(Objective):
    """Newman's modularity on the k-NN graph. It favours clusters of equal size."""

    name = "modularity"

    def needs_graph(self, kind: DataKind) -> bool:
        return True

    def score(self, outcome: Outcome) -> float:
        return outcome.graph.modularity(outcome.assignments)


class Separation(Objective):
    """One less the clusters' mean normalised cut on the fused mutual k-NN graph."""

    name = "separation"
    fuses_graph = True
    max_cluster_share = 1.0  # The score itself tells a small cluster from a few outliers.
    ensemble_note = "It also refines the assignments with LDA, which costs some separation."

    def needs_graph(self, kind: DataKind) -> bool:
        return True

    def neighbours(self, dataset: Dataset) -> np.ndarray:
        return fused_graph(dataset, [None, *map(dataset.rescalings.get, dataset.sound_rescalings)])

    def score(self, outcome: Outcome) -> float:
        return outcome.graph.separation(outcome.assignments, outcome.clusters)

    def combine(self, pool: TrialPool) -> Ensemble:
        return refined_vote(pool)


class Validity(Objective):
    """The accuracy that a fitted estimator expects, given many indices under several scalings."""

    name = "validity"
    fuses_graph = picks_clusters = takes_sizes = is_calibrated = True
    max_cluster_share = 1.0
    ensemble_note = "It also refines the assignments with LDA."

    def needs_graph(self, kind: DataKind) -> bool:
        return True

    def neighbours(self, dataset: Dataset) -> np.ndarray:
        layers = spaces_of(dataset)
        is_plain = not (dataset.view_widths or dataset.kind.traits.has_hog)
        if is_plain and len(dataset) > MAX_FUSED_ROWS:
            layers = [layers[Reference.of(dataset).clearest]]
        return fused_graph_of_distinct_rows(dataset, layers)

    def score(self, outcome: Outcome) -> float:
        return expected_accuracy(outcome.assignments, outcome.dataset, outcome.clusters)

    def combine(self, pool: TrialPool) -> Ensemble:
        return posterior_vote(pool)

    def evidence(self, dataset: Dataset, counts: range, seed: int) -> list[Evidence]:
        weighed = weigh_counts(dataset, counts, seed) if len(counts) > 1 else []
        if not weighed or len(counts) > SHORT_RANGE:
            chosen = best_supported(weighed) if weighed else counts[0]
            counts = range(chosen, chosen + 1)
        against_noise = weigh_evidence(dataset, counts, seed, dataset.rescalings["robust"])
        leaks = {e.clusters: {"leak": e.leak, "noise_leak": e.noise_leak} for e in against_noise}
        return [replace(e, **leaks.get(e.clusters, {})) for e in weighed] or against_noise  # type: ignore[arg-type]


class Agreement(Objective):
    """How much more often than by chance two views of a sample share a cluster; at best 1.

    Cohen's kappa would divide by one minus the chance rate, and so give full marks to a trial
    that only splits off a few outliers. Dividing by a constant does not.
    """

    name = "agreement"
    needs_views = True

    def needs_graph(self, kind: DataKind) -> bool:
        return kind.traits.augmentation == "neighbours"

    def score(self, outcome: Outcome) -> float | None:
        if outcome.views is None:
            return None
        first, second = outcome.views
        shares = [np.bincount(v, minlength=outcome.clusters) / len(v) for v in outcome.views]
        above_chance = (first == second).mean() - shares[0] @ shares[1]
        return float(above_chance / (1 - 1 / outcome.clusters))


class ValidationScore(Objective):
    """A column of the tables, on the validation split."""

    needs_labels = True

    def __init__(
        self, name: str, probe: Literal["knn", "linear"] | None = None, task: str | None = None
    ) -> None:
        self.name = name
        self.task = task
        self.probe = probe

    def score(self, outcome: Outcome) -> float | None:
        return outcome.scores.get(self.name)


OBJECTIVES: dict[str, Objective] = {
    objective.name: objective
    for objective in (
        Modularity(),
        Separation(),
        Validity(),
        Agreement(),
        ValidationScore("balanced_acc"),
        ValidationScore("knn_acc", probe="knn"),
        ValidationScore("linear_acc", probe="linear"),
        *(ValidationScore(name, task="detect") for name in ("ap", "ap50", "ap75")),
    )
}
