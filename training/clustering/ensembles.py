"""The rules that pick an ensemble's members and combine them."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import torch
from scipy.special import softmax

from training.clustering.consensus import (
    Consensus,
    average,
    helpful_members,
    stability,
    tally,
    tempered,
    vote,
    weights_by_separation,
)
from training.clustering.fused_features import fused_features
from training.clustering.hints import Hints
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
MAX_COMPARED = 32
TRUST_IN_NOISE = 0.5
"""Trials can agree on how to cut noise, so there their agreement is worth less."""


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
    @property
    def looks_like_noise(self) -> bool: ...
    @property
    def hints(self) -> Hints | None: ...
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


def hinted_vote(pool: TrialPool) -> Ensemble:
    """The hints weigh the trials. The objective, whose scale is unknown, counts by its ranks."""
    assert pool.hints is not None
    hints, rows = pool.hints, pool.ranked[:MAX_CANDIDATES]
    logits = [hints.log_likelihood(pool.assignments(row)[hints.rows]) for row in rows]
    weights = softmax(logits - np.log1p(np.arange(len(rows))))
    order = np.argsort(-weights, kind="stable")[: pool.max_members]
    members, weights = [rows[n] for n in order], weights[order] / weights[order].sum()
    consensus = vote(np.stack([pool.assignments(row) for row in members]), weights, pool.clusters)
    return Ensemble(members, weights, consensus, winner=rows[0])


def refined_vote(pool: TrialPool) -> Ensemble:
    """The winner's near ties vote, and the result is refined with LDA."""
    clusters, bar = pool.clusters, pool.ranked[0]["objective"] - SEPARATION_MARGIN
    graph = Graph.of(pool.dataset, clusters)
    members = [row for row in pool.ranked[: pool.max_members] if row["objective"] >= bar]
    assignments = np.stack([pool.assignments(row) for row in members])
    separations = np.array([row["objective"] for row in members])
    weights = weights_by_separation(separations, graph.leaks(assignments[0], clusters).mean())
    refined, certainty = refine_with_lda(
        vote(assignments, weights, clusters).assignments,
        clusters,
        graph.neighbours[:, : graph.reach],
        fused_features(pool.dataset, pool.device, ["standard", *pool.dataset.sound_rescalings]),
    )
    consensus = tally(assignments, weights, refined, clusters)
    consensus = tempered(consensus, certainty, graph.neighbours[:, : 3 * graph.reach])
    # Inside a cluster that is unstable, or cut from noise, a sample would otherwise look sure.
    stable = cluster_stability(pool, consensus)
    trust = 1 if stable is None else stable[consensus.assignments]
    confidence = consensus.confidence * trust * (TRUST_IN_NOISE if pool.looks_like_noise else 1)
    return Ensemble(members, weights / weights.sum(), replace(consensus, confidence=confidence))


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


def cluster_stability(pool: TrialPool, consensus: Consensus) -> np.ndarray | None:
    """Against the better half of the trials, since the few members were picked for being alike."""
    if len(pool.ranked) < 2:
        return None
    better = pool.ranked[: min(max(2, len(pool.ranked) // 2), MAX_COMPARED)]
    return stability(consensus.assignments, map(pool.assignments, better), pool.clusters)
