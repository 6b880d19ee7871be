"""Picks the members of a condition's ensemble and combines them."""

from dataclasses import dataclass, replace

import numpy as np

from orchestration.finished_trials import FinishedTrials
from results.overview import is_like_noise
from results.ranking import candidates
from results.tables import Row
from training.borders import settle_borders
from training.common_features import common_features
from training.consensus import (
    Consensus,
    average,
    helpful_members,
    stability,
    tally,
    tempered,
    vote,
    weights_by_separation,
)
from training.data.dataset import Dataset
from training.partitions import Graph

MEMBERS_MARGIN = 0.2
"""A trial whose objective is lower than the winner's by more than this share does not vote."""

SEPARATION_MARGIN = 0.02
"""In its place under `separation`, where even a cut through a cluster scores about 0.95."""

LEAST_WEIGHT = 1e-6
MOST_COMPARED = 32
TRUST_IN_NOISE = 0.5
"""Trials can agree on how to cut noise, so there their agreement is worth less."""


@dataclass(frozen=True)
class Ensemble:
    members: list[Row]
    """The winner comes first."""

    weights: np.ndarray
    consensus: Consensus
    """On the training rows."""

    @classmethod
    def of(cls, trials: FinishedTrials, most_members: int) -> "Ensemble":
        best = candidates(trials.ledger.rows_of(trials.condition.number))[:most_members]
        if trials.condition.judging.classifies:
            return cls._of_classifiers(trials, best)
        if trials.data.objective == "separation":
            return cls._by_separation(trials, best)
        top = best[0]["objective"]
        members = [row for row in best if row["objective"] >= top - MEMBERS_MARGIN * abs(top)]
        weights = np.array([max(row["objective"], LEAST_WEIGHT) for row in members])
        assignments = np.stack([trials.assignments(row) for row in members])
        consensus = vote(assignments, weights, trials.data.clusters)
        return cls(members, weights / weights.sum(), consensus)

    @classmethod
    def _by_separation(cls, trials: FinishedTrials, best: list[Row]) -> "Ensemble":
        clusters, bar = trials.data.clusters, best[0]["objective"] - SEPARATION_MARGIN
        graph = Graph.of(trials.data.train.dataset, clusters)
        members = [row for row in best if row["objective"] >= bar]
        assignments = np.stack([trials.assignments(row) for row in members])
        separations = np.array([row["objective"] for row in members])
        weights = weights_by_separation(separations, graph.leaks(assignments[0], clusters).mean())
        settled, certainty = settle_borders(
            vote(assignments, weights, clusters).assignments,
            clusters,
            graph.neighbours[:, : graph.reach],
            common_features(trials.data.train.dataset, trials.device),
        )
        consensus = tally(assignments, weights, settled, clusters)
        consensus = tempered(consensus, certainty, graph.neighbours[:, : 3 * graph.reach])
        trust = _trust_by_cluster(trials, consensus)
        confidence = consensus.confidence * trust[consensus.assignments]
        return cls(members, weights / weights.sum(), replace(consensus, confidence=confidence))

    @classmethod
    def _of_classifiers(cls, trials: FinishedTrials, best: list[Row]) -> "Ensemble":
        best = list(filter(trials.has_weights, best))  # The ensemble may have been smaller before.
        validation = trials.data.held_out["validation"].dataset
        assert validation.labels is not None
        probabilities = [trials.probabilities(row, validation) for row in best]
        members = [best[n] for n in helpful_members(probabilities, validation.labels)]
        consensus = averaged(trials, members, trials.data.train.dataset)
        return cls(members, np.full(len(members), 1 / len(members)), consensus)


def cluster_stability(trials: FinishedTrials, consensus: Consensus) -> np.ndarray | None:
    """Against the better half of the trials, since the few members were picked for being alike."""
    sound = candidates(trials.ledger.rows_of(trials.condition.number))
    if len(sound) < 2:
        return None
    better = sound[: min(max(2, len(sound) // 2), MOST_COMPARED)]
    return stability(consensus.assignments, map(trials.assignments, better), trials.data.clusters)


def _trust_by_cluster(trials: FinishedTrials, consensus: Consensus) -> np.ndarray:
    """Amid a cluster that is unstable, or cut from noise, a sample would otherwise look sure."""
    stable = cluster_stability(trials, consensus)
    trust = np.ones(trials.data.clusters) if stable is None else stable
    evidence = [item for item in trials.data.evidence if item.clusters == trials.data.clusters]
    is_noise = any(is_like_noise(item.leak, item.noise_leak) for item in evidence)
    return TRUST_IN_NOISE * trust if is_noise else trust


def averaged(trials: FinishedTrials, classifiers: list[Row], dataset: Dataset) -> Consensus:
    return average([trials.probabilities(row, dataset) for row in classifiers])
