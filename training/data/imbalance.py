"""Which rows are kept to make classes unequal, and which are held out for validation."""

import math
from typing import Literal

import numpy as np

from training.core.dataset import UNLABELLED
from training.core.seeds import derive_seed
from training.data.prepare.classes import class_sizes

Shape = Literal["long_tail", "step"]
ABOUT_EQUAL = 2
"""Classes are ranked by name, as in the papers, unless their sizes differ by more than this."""


def imbalanced_sizes(largest: int, classes: int, ratio: float, shape: Shape) -> list[int]:
    """From the largest class to the smallest. None is left empty."""
    if shape == "step":
        minority = max(1, math.floor(largest * ratio + 1e-9))
        return [largest] * (classes - classes // 2) + [minority] * (classes // 2)
    steps = max(1, classes - 1)
    return [max(1, round(largest * ratio ** (rank / steps))) for rank in range(classes)]


def imbalanced_rows(labels: np.ndarray, ratio: float, shape: Shape) -> np.ndarray:
    """The draw is fixed, so the rows of a lower ratio are among those of a higher one."""
    sizes = class_sizes(labels, 0)
    is_even = sizes.max() <= ABOUT_EQUAL * sizes.min()
    ranked = np.arange(len(sizes)) if is_even else np.argsort(-sizes, kind="stable")
    kept = np.empty_like(sizes)
    kept[ranked] = imbalanced_sizes(int(sizes.max()), len(sizes), ratio, shape)
    return np.flatnonzero(_drawn(labels, kept, "imbalance") | (labels == UNLABELLED))


def validation_mask(labels: np.ndarray, share: float) -> np.ndarray:
    """Take this share of each class: at least one sample, but never its last."""
    sizes = class_sizes(labels, 0)
    return _drawn(labels, np.minimum(np.round(share * sizes).clip(min=1), sizes - 1), "validation")


def _drawn(labels: np.ndarray, counts: np.ndarray, purpose: str) -> np.ndarray:
    """Mark `counts[k]` random rows of each class k."""
    lots = np.random.default_rng(derive_seed(purpose)).random(len(labels))
    order = np.lexsort((lots, labels))
    in_order = labels[order]
    place_in_class = np.arange(len(labels)) - np.searchsorted(in_order, in_order)
    marked = np.empty(len(labels), dtype=bool)
    marked[order] = (place_in_class < counts[in_order]) & (in_order != UNLABELLED)
    return marked
