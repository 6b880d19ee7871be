"""One clustering from several, by weighted votes. Memory grows as members × samples."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from training.metrics import contingency

MOST_ROUNDS = 20


@dataclass(frozen=True)
class Consensus:
    assignments: np.ndarray
    """Cluster 0 is the largest."""

    confidence: np.ndarray
    """For each sample, the share of the weight that voted for its cluster."""

    agreement: np.ndarray
    """For each member, the share of the samples on which it voted for the result."""


def vote(members: np.ndarray, weights: np.ndarray, clusters: int) -> Consensus:
    """Combine the rows of `members`, which come best first. A tie goes to the better member.

    Each member numbers its clusters in its own way. They are matched to the best member's, and
    then to the result of the vote, until that stops changing.
    """
    weights = weights / weights.sum()
    samples = np.arange(members.shape[1])
    result = members[0]
    for _ in range(MOST_ROUNDS):
        votes = np.stack([_renumbered(member, result, clusters) for member in members])
        support = np.stack([weights @ (votes == member) for member in votes])
        previous, result = result, votes[support.argmax(axis=0), samples]
        if np.array_equal(previous, result):
            break
    by_size = np.argsort(-np.bincount(result, minlength=clusters), kind="stable")
    return Consensus(
        assignments=np.argsort(by_size)[result],
        confidence=support.max(axis=0).round(12),
        agreement=(votes == result).mean(axis=1),
    )


def _renumbered(member: np.ndarray, like: np.ndarray, clusters: int) -> np.ndarray:
    overlap = contingency(member, like, (clusters, clusters))
    return linear_sum_assignment(overlap, maximize=True)[1][member]
