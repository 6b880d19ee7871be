"""The accuracy that is expected of a clustering."""

import math

import numpy as np
from scipy.special import expit

from training.core.dataset import Dataset, Sizes
from training.selection.validity.estimator import fitted
from training.selection.validity.indices import Indices, measure

ABOUT_EQUAL = np.log(0.02)
"""The log of the KL divergence from equal sizes, for a split of about 60 to 40."""

SIZES_WEIGHT = 0.4
FEW_FEATURES = 3


def expected_accuracy(assignments: np.ndarray, dataset: Dataset, clusters: int) -> float:
    indices = measure(assignments, dataset, clusters)
    logit = fitted(estimator_for(dataset)).logit(indices)
    return float(expit(logit - size_penalty(indices, dataset.sizes)))


def estimator_for(dataset: Dataset) -> str:
    """With few features, a gap is a real border. With many, it often only sets off an island."""
    return "few features" if math.prod(dataset.sample_shape) <= FEW_FEATURES else "many features"


def size_penalty(indices: Indices, sizes: Sizes) -> float:
    """For sizes that are not as the user says they are."""
    excess = indices["log_imbalance"] - ABOUT_EQUAL
    return SIZES_WEIGHT * max({"unknown": 0, "equal": excess, "unequal": 1 - excess}[sizes], 0)
