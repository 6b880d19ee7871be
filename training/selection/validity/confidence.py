"""The probability that a row is in its right cluster."""

import numpy as np
from scipy.special import expit, logit

from training.clustering.consensus import Consensus
from training.clustering.hints import Hints
from training.selection.validity.estimator import fitted

HINTS_TO_HALVE = 10
"""So many hints weigh as much as the estimate that was made without them."""


def signs_of_confidence(
    consensus: Consensus, neighbours: np.ndarray, stability: np.ndarray, accuracy: float
) -> dict[str, np.ndarray]:
    """`stability` is that of each cluster, and `accuracy` what the members are expected to have."""
    clusters = consensus.assignments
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


def confidence_from(
    signs: dict[str, np.ndarray], assignments: np.ndarray, hints: Hints | None
) -> np.ndarray:
    logits = fitted("confidence").logit(signs)
    if hints:
        expected = expit(logits[hints.rows]).mean()
        # Some cluster always fits the first hint of a label, so those show nothing.
        free = min(len(hints.names), len(np.unique(assignments[hints.rows])))
        hits = max(hints.hits(assignments[hints.rows]) - free, 0)
        seen = (hits + HINTS_TO_HALVE * expected) / (len(hints.rows) - free + HINTS_TO_HALVE)
        logits = logits + logit(seen) - logit(expected)
    return expit(logits).round(6)
