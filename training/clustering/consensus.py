"""One answer from several: clusterings vote, and classifiers' probabilities are averaged."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.optimize import linear_sum_assignment

from training.clustering.metrics import contingency, label_scores

MAX_ROUNDS = 20
SHARPNESS = 12
MIN_LEAK = 0.01
MAX_COMPARED = 32

Trial = TypeVar("Trial")


@dataclass(frozen=True)
class Consensus:
    """The combined answer of several clusterings or classifiers."""

    assignments: np.ndarray
    """Classes, or clusters of which 0 is the largest."""

    confidence: np.ndarray
    """For each sample, the share of the weight that voted for its cluster."""

    agreement: np.ndarray
    """For each member, the share of the samples on which it voted for the result."""

    probabilities: np.ndarray | None = None
    """Of each class, if the members are classifiers."""


def vote(members: np.ndarray, weights: np.ndarray, clusters: int) -> Consensus:
    """Combine the rows of `members`, which come best first. A tie goes to the better member.

    Each member numbers its clusters in its own way. They are matched to the best member's, and
    then to the result of the vote, until that stops changing. Memory grows as members × samples.
    """
    weights = weights / weights.sum()
    samples = np.arange(members.shape[1])
    result = members[0]
    for _ in range(MAX_ROUNDS):
        votes = np.stack([renumbered(member, result, clusters) for member in members])
        support = np.stack([weights @ (votes == member) for member in votes])
        previous, result = result, votes[support.argmax(axis=0), samples]
        if np.array_equal(previous, result):
            break
    return tally(members, weights, result, clusters)


def tally(members: np.ndarray, weights: np.ndarray, result: np.ndarray, clusters: int) -> Consensus:
    """Number the clusters of `result` by size, and count the members' votes for it."""
    agrees = np.stack([renumbered(member, result, clusters) == result for member in members])
    by_size = np.argsort(-np.bincount(result, minlength=clusters), kind="stable")
    return Consensus(
        assignments=np.argsort(by_size)[result],
        confidence=(weights @ agrees / weights.sum()).round(12),
        agreement=agrees.mean(axis=1),
    )


def weights_by_separation(
    separations: np.ndarray, winners_leak: float, sharpness: float = SHARPNESS
) -> np.ndarray:
    """Weights that fall exponentially with the gap to the winner, relative to the winner's leak."""
    return np.exp(sharpness * (separations - separations.max()) / max(winners_leak, MIN_LEAK))


def renumbered(member: np.ndarray, like: np.ndarray, clusters: int) -> np.ndarray:
    overlap = contingency(member, like, (clusters, clusters))
    return linear_sum_assignment(overlap, maximize=True)[1][member]


def average(members: list[np.ndarray]) -> Consensus:
    """Combine classifiers, each given by its probabilities (samples, classes)."""
    mean = sum(members[1:], members[0]) / len(members)
    result = mean.argmax(axis=1)
    agreement = np.array([(member.argmax(axis=1) == result).mean() for member in members])
    return Consensus(result, mean.max(axis=1).astype(np.float64), agreement, mean)


def helpful_members(candidates: list[np.ndarray], labels: np.ndarray) -> list[int]:
    """Go through classifiers' probabilities for validation data, best first.

    Keep each one that does not lower the balanced accuracy of those kept so far.
    """
    kept: list[int] = []
    total, best = np.zeros_like(candidates[0]), -1.0
    for position, candidate in enumerate(candidates):
        predicted = (total + candidate).argmax(axis=1)
        score = label_scores(predicted, labels, classes=True)["balanced_acc"]
        if score >= best:
            kept, total, best = [*kept, position], total + candidate, score
    return kept


def agreement_of(one: np.ndarray, other: np.ndarray) -> float:
    """The share of the samples on which two clusterings agree, once their clusters are matched."""
    table = contingency(one, other, (one.max() + 1, other.max() + 1))
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / len(one))


def better_half(ranked: list[Trial]) -> list[Trial]:
    """What stability is measured against, since the few members were picked for being alike."""
    return ranked[: min(max(2, len(ranked) // 2), MAX_COMPARED)] if len(ranked) > 1 else []


def stability(assignments: np.ndarray, others: Iterable[np.ndarray]) -> np.ndarray:
    """For each cluster, its mean Jaccard overlap with the closest cluster of each other answer."""
    overlaps = []
    for other in others:
        shared = contingency(assignments, other, (assignments.max() + 1, other.max() + 1))
        either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
        overlaps.append((shared / either.clip(min=1)).max(axis=1))
    return np.mean(overlaps, axis=0)
