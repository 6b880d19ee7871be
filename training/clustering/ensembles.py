"""The rules that pick an ensemble's members and combine them."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch

from training.clustering.consensus import (
    Consensus,
    average,
    better_half,
    helpful_members,
    stability,
    tally,
    vote,
    weights_by_separation,
)
from training.clustering.fused_features import fused_features
from training.clustering.lda_refinement import refine_with_lda
from training.clustering.partitions import Graph
from training.core.dataset import Dataset

Row = dict[str, Any]

MEMBERS_MARGIN = 0.2
"""A trial whose objective is lower than the winner's by more than this share does not vote."""

SEPARATION_MARGIN = 0.02
"""The absolute margin under `separation`, where even a cut through a cluster scores about 0.95."""

MIN_WEIGHT = 1e-6
MAX_CANDIDATES = 64


class TrialPool(Protocol):
    """One condition's finished trials. Each is known by its row in the `trials` table."""

    @property
    def ranked(self) -> list[Row]:
        """Those that may vote, best first."""

    @property
    def max_members(self) -> int: ...
    @property
    def dataset(self) -> Dataset: ...
    @property
    def clusters(self) -> int: ...
    @property
    def device(self) -> torch.device: ...
    def assignments(self, row: Row) -> np.ndarray: ...
    def has_weights(self, row: Row) -> bool: ...
    def probabilities(self, row: Row, dataset: Dataset) -> np.ndarray: ...


@dataclass(frozen=True)
class Ensemble:
    members: list[Row]
    """The heaviest comes first."""

    weights: np.ndarray
    consensus: Consensus
    """On the training rows."""

    winner: Row | None = None
    """The trial with the best objective, if that need not be the first member."""

    runner_up: np.ndarray | None = None
    """A quite different answer that is about as likely, numbered like the consensus."""


def weighted_vote(pool: TrialPool) -> Ensemble:
    """The trials near the winner vote, each weighted by its objective."""
    best, top = pool.ranked[: pool.max_members], pool.ranked[0]["objective"]
    members = [row for row in best if row["objective"] >= top - MEMBERS_MARGIN * abs(top)]
    weights = np.array([max(row["objective"], MIN_WEIGHT) for row in members])
    assignments = np.stack([pool.assignments(row) for row in members])
    return Ensemble(members, weights / weights.sum(), vote(assignments, weights, pool.clusters))


def refined_vote(pool: TrialPool) -> Ensemble:
    """The winner's near ties vote, and the result is refined with LDA."""
    clusters, bar = pool.clusters, pool.ranked[0]["objective"] - SEPARATION_MARGIN
    graph = Graph.of(pool.dataset, clusters)
    members = [row for row in pool.ranked[: pool.max_members] if row["objective"] >= bar]
    assignments = np.stack([pool.assignments(row) for row in members])
    separations = np.array([row["objective"] for row in members])
    weights = weights_by_separation(separations, graph.leaks(assignments[0], clusters).mean())
    refined = refine_with_lda(
        vote(assignments, weights, clusters).assignments,
        clusters,
        graph.neighbours[:, : graph.reach],
        fused_features(pool.dataset, pool.device, ["standard", *pool.dataset.sound_rescalings]),
    )
    consensus = tally(assignments, weights, refined, clusters)
    return Ensemble(members, weights / weights.sum(), consensus)


def averaged_classifiers(pool: TrialPool) -> Ensemble:
    """Greedy forward selection on the validation split, and the mean of the probabilities."""
    # The ensemble may have been smaller in an earlier run, which then kept fewer weights.
    best = list(filter(pool.has_weights, pool.ranked[: pool.max_members]))
    validation = pool.dataset.validation
    assert validation is not None
    assert validation.labels is not None
    probabilities = [pool.probabilities(row, validation) for row in best]
    members = [best[n] for n in helpful_members(probabilities, validation.labels)]
    consensus = average([pool.probabilities(row, pool.dataset) for row in members])
    return Ensemble(members, np.full(len(members), 1 / len(members)), consensus)


def cluster_stability(pool: TrialPool, assignments: np.ndarray) -> np.ndarray | None:
    compared = better_half(pool.ranked)
    return stability(assignments, map(pool.assignments, compared)) if compared else None
