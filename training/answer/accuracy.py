"""An answer's estimated accuracy, with an 80% range."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, softmax
from scipy.stats import beta

ENDS = (0.1, 0.9)
BELOW, ABOVE = 0.13, 0.19
"""How far the accuracy may lie from the mean confidence without labels. See docs/labels.md."""

MIN_CHECKS = 10
INTERCEPT, SLOPE = (-0.2, 0.6), (5.0, 2.5)
"""The mean and the deviation of each, for P(right) = expit(intercept + slope × margin)."""

CHECKS_WORTH = 0.55
"""Leave-one-out checks share their models, so each counts for less than a new sample."""

MARGIN_BINS = 50


class Accuracy(NamedTuple):
    estimate: float
    low: float
    high: float

    @classmethod
    def without_labels(cls, confidence: np.ndarray, clusters: int) -> "Accuracy":
        mean = max(float(confidence.mean()), 1 / clusters)
        return cls(mean, max(mean - min(BELOW, 1 - mean), 1 / clusters), min(mean + ABOVE, 1))

    @classmethod
    def of_test(cls, share: float, count: int) -> "Accuracy":
        """From the share of `count` held-out samples that were right, by Jeffreys' interval."""
        low, high = beta.ppf(ENDS, share * count + 0.5, (1 - share) * count + 0.5)
        return cls(share, min(float(low), share), max(float(high), share))


@dataclass(frozen=True)
class MarginModel:
    """How the chance of being right grows with the margin: a posterior on a grid.

    `ask` picks rows of small margin, so their plain accuracy would be too low. The accuracy at a
    given margin does not depend on that, and is averaged over the margins of all rows.
    """

    intercepts: np.ndarray
    slopes: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, margins: np.ndarray, is_right: np.ndarray) -> "MarginModel":
        steps = np.linspace(-4, 4, 49)
        one, other = (axis.ravel() for axis in np.meshgrid(steps, steps))
        intercepts = INTERCEPT[0] + INTERCEPT[1] * one
        slopes = (SLOPE[0] + SLOPE[1] * other).clip(min=0)
        logits = intercepts[:, None] + slopes[:, None] * margins
        likelihood = log_expit(np.where(is_right, logits, -logits)).sum(axis=1)
        return cls(intercepts, slopes, softmax(CHECKS_WORTH * likelihood - (one**2 + other**2) / 2))

    def confidence(self, margins: np.ndarray) -> np.ndarray:
        knots = np.linspace(0, 1, MARGIN_BINS + 1)
        return np.interp(margins, knots, self.weights @ self._chances(knots))

    def accuracy(self, margins: np.ndarray, others: np.ndarray) -> Accuracy:
        """`others` is the confidence of the rows in clusters without hints."""
        counts, edges = np.histogram(margins, MARGIN_BINS, (0, 1))
        total, means = len(margins) + len(others), self._chances((edges[1:] + edges[:-1]) / 2)
        random = np.random.default_rng(0)
        chances = means[random.choice(len(means), 4000, p=self.weights)]
        right = random.binomial(counts, chances).sum(axis=1)
        of_hinted = np.array([right.mean(), *np.quantile(right, ENDS)])
        of_others = np.array(Accuracy.without_labels(others, total)) if len(others) else 0
        estimate, low, high = ((of_hinted + len(others) * of_others) / total).tolist()
        return Accuracy(estimate, min(low, estimate), max(high, estimate))

    def _chances(self, margins: np.ndarray) -> np.ndarray:
        return expit(self.intercepts[:, None] + self.slopes[:, None] * margins)
