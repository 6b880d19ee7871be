"""Makes a head's largest probability the chance that its answer is right."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax, xlog1py, xlogy

MAX_CALIBRATED_ROWS = 2000
PULL = 0.5
"""Towards no change, in samples' worth, for when there are few."""


class Calibration(NamedTuple):
    sharpness: float
    """Multiplies the scores. It is the inverse of a temperature."""

    smoothing: float
    """The share of the probability that is spread evenly. An answer can be wrong anywhere."""

    @classmethod
    def fit(cls, scores: np.ndarray, chances: np.ndarray) -> "Calibration":
        """For held-out rows: the head's scores, and the chance that its best one is right."""
        scores, chances = scores[:MAX_CALIBRATED_ROWS].astype(float), chances[:MAX_CALIBRATED_ROWS]

        def loss(values: np.ndarray) -> float:
            best = softmax(np.exp(values[0]) * scores, axis=1).max(axis=1)
            best = ((1 - values[1]) * best + values[1] / scores.shape[1]).clip(1e-6, 1 - 1e-6)
            likelihood = xlogy(chances, best) + xlog1py(1 - chances, -best)
            return float(PULL * (values[0] ** 2 / 4 + values[1]) - likelihood.sum())

        found = minimize(loss, [0.0, 0.05], bounds=[(-4, 2), (0, 0.98)]).x
        return cls(float(np.exp(found[0])), float(found[1]))


def chances_of(scores: np.ndarray, outputs: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """That the head is right, given the answer's `outputs` and its confidence in them."""
    is_alike = scores.argmax(axis=1) == outputs
    # If the answer is wrong, the head's other choice is the likeliest, but not the only one.
    return np.where(is_alike, confidence, (1 - confidence) * (1 if scores.shape[1] == 2 else 0.5))
