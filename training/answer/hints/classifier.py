"""Learns the hints' labels for all rows: kernel ridge regression beside extremely random trees."""

import warnings

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesClassifier

from training.answer.hints.labels import Hints
from training.answer.hints.similarity import Similarity
from training.core.sampling import sampled_from_each

MIXES = np.array([(1.0, 0.1, 0.1), (0.8, 0.4, 1.0), (0.1, 0.3, 1.5)])
"""Weights of the three kernels, from trusting the trials to trusting the features."""

RIDGES = (0.15, 0.3, 0.2)
OFFSET = 0.1
"""A constant kernel, by which common labels are likelier."""

TREES = 100
TREES_SHARE = 0.25
EVIDENCE_PER_HINT = 0.25
"""How quickly the hints shift the weight to the models that predict them best."""

MAX_KERNEL_HINTS = 2000
"""Solving takes cubic time. The trees learn from all."""

VALUES_AT_ONCE = 2**21


class HintClassifier:
    """Its scores estimate each label's probability, but need not be positive."""

    def __init__(self, similarity: Similarity, hints: Hints) -> None:
        self._features, classes = similarity.features[0], len(hints.names)
        solved = sampled_from_each(hints.classes, MAX_KERNEL_HINTS)
        self._kernels = similarity.to(hints.rows[solved])
        targets = np.eye(classes)[hints.classes[solved]] - 1 / classes
        kernels = self._kernels(hints.rows[solved]).astype(float)
        fits = [
            _ridge(np.tensordot(mix, kernels, 1) + OFFSET, targets, ridge)
            for mix, ridge in zip(MIXES, RIDGES, strict=True)
        ]
        self._trees = ExtraTreesClassifier(TREES, bootstrap=True, oob_score=True, random_state=0)
        with warnings.catch_warnings(action="ignore"):  # Of a few hints, one may be in every bag.
            self._trees.fit(self._features(hints.rows), hints.classes)
        out_of_bag = np.nan_to_num(self._trees.oob_decision_function_)[solved] - 1 / classes
        left_out = np.stack([*(own for _, own in fits), out_of_bag])

        errors = ((left_out - targets) ** 2).sum(axis=2).mean(axis=1) + 0.01
        prior = [*[(1 - TREES_SHARE) / len(MIXES)] * len(MIXES), TREES_SHARE]
        evidence = EVIDENCE_PER_HINT * min(len(solved), 60) * np.log(errors)
        weights = softmax(np.log(prior) - evidence)
        coefficients = np.stack([own for own, _ in fits]) * weights[:-1, None, None]
        self._coefficients = np.tensordot(MIXES.T, coefficients, 1).astype(np.float32)
        self._constant = OFFSET * coefficients.sum(axis=(0, 1)) + (1 - weights[-1]) / classes
        self._trees_weight = weights[-1]
        self.rows_at_once = max(1, VALUES_AT_ONCE // max(len(solved), self._trees.n_features_in_))
        self.checked = solved
        """The positions among the hints for which `left_out` has a row."""
        self.left_out = np.tensordot(weights, left_out, 1) + 1 / classes
        """Each of those hints' scores, had it not been given."""

    def scores(self, rows: np.ndarray) -> np.ndarray:
        by_kernels = (self._kernels(rows) @ self._coefficients).sum(axis=0) + self._constant
        return by_kernels + self._trees_weight * self._trees.predict_proba(self._features(rows))


def _ridge(kernel: np.ndarray, targets: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the dual coefficients, and the leave-one-out predictions in closed form."""
    inverse = np.linalg.inv(kernel + ridge * np.eye(len(kernel)))
    coefficients = inverse @ targets
    return coefficients, targets - coefficients / inverse.diagonal()[:, None]


def margins_of(scores: np.ndarray) -> np.ndarray:
    """How far each row's best score is above its second best."""
    best = np.sort(np.pad(scores, ((0, 0), (0, 1))) if scores.shape[1] < 2 else scores, axis=1)
    return (best[:, -1] - best[:, -2]).clip(max=1)
