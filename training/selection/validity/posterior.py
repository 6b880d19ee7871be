"""How likely each candidate clustering is to be the right one, and what follows from that."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import logit, softmax

from training.clustering.consensus import renumbered

TEMPERATURE = 0.12
"""Of the softmax over the logits of the expected accuracies."""

SAME_ANSWER = 0.75
"""Clusterings that agree on fewer of the rows are different answers."""

RIVAL_ODDS = 0.5
"""A different answer is reported if it is at least this likely, relative to the one given."""


def agreements(candidates: np.ndarray, clusters: int) -> np.ndarray:
    """For each pair, the accuracy that one would have if the other were the truth."""
    found = np.ones((len(candidates), len(candidates)))
    for one, other in combinations(range(len(candidates)), 2):
        alike = renumbered(candidates[one], candidates[other], clusters) == candidates[other]
        found[one, other] = found[other, one] = alike.mean()
    return found


@dataclass(frozen=True)
class Posterior:
    weights: np.ndarray
    agreements: np.ndarray

    @classmethod
    def of(cls, accuracies: np.ndarray, agreements: np.ndarray) -> "Posterior":
        return cls(softmax(logit(accuracies) / TEMPERATURE), agreements)

    @property
    def lead(self) -> int:
        """The candidate with the highest expected accuracy, if one of them is the truth."""
        return int(np.argmax(self.agreements @ self.weights))

    def voters(self, most: int) -> np.ndarray:
        """The lead, and then the likeliest of the others."""
        order = np.argsort(-self.weights, kind="stable")
        return np.array([self.lead, *order[order != self.lead]][:most])

    @property
    def runner_up(self) -> int | None:
        is_alike = self.agreements >= SAME_ANSWER
        others = np.where(is_alike[self.lead], 0, self.weights)
        support = np.where(is_alike[self.lead], 0, is_alike @ others)
        if support.max() < RIVAL_ODDS * (is_alike[self.lead] @ self.weights):
            return None
        return int(np.argmax(others * is_alike[support.argmax()]))
