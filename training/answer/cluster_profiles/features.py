"""The features of a table or an array that set each cluster apart."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from training.core.disk_array import Samples
from training.core.neighbours.exact import adjacency
from training.data.prepare.rescaling import ROUNDING
from training.data.prepare.scaling import Scaling
from training.data.tables.vectors import VectorLayout

FEATURES_PER_CLUSTER = 8
BLOCK_VALUES = 2**22


def distinctive_features(
    x: Samples, assignments: np.ndarray, layout: VectorLayout, scaling: Scaling
) -> Iterator[dict[str, Any]]:
    """`x` is scaled. The means that come out are in the data's own units."""
    sizes = np.bincount(assignments)
    sums, squares = _sums(x, assignments, len(sizes))
    total = sums.sum(axis=0)
    deviation = np.sqrt((squares / len(x) - (total / len(x)) ** 2).clip(min=1e-24))
    names, offsets = _names(layout), layout.offsets[scaling.kept]
    named = np.flatnonzero(~layout.is_embedded[scaling.kept])
    for cluster in np.flatnonzero((sizes > 0) & (sizes < len(x))):
        inside = sums[cluster] / sizes[cluster]
        outside = (total - sums[cluster]) / (len(x) - sizes[cluster])
        gaps = (inside - outside) / deviation
        for n in named[np.argsort(-abs(gaps[named]), kind="stable")[:FEATURES_PER_CLUSTER]]:
            yield {
                "cluster": cluster,
                "position": scaling.kept[n],
                "feature": names[scaling.kept[n]],
                "mean": _unscaled(inside[n], scaling, n) + offsets[n],
                "mean_elsewhere": _unscaled(outside[n], scaling, n) + offsets[n],
                "difference": gaps[n],
            }


def _unscaled(value: float, scaling: Scaling, feature: int) -> float:
    """Undo the scaling, and snap to 0 what only rounding keeps from it."""
    raw = value / scaling.factor[feature] + scaling.centre[feature]
    return raw if abs(raw) > ROUNDING * abs(scaling.centre[feature]) else 0.0


def _sums(x: Samples, assignments: np.ndarray, clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """Of each cluster's values, and of all squares. In blocks, to bound the memory."""
    sums, squares = np.zeros((clusters, x.shape[1])), np.zeros(x.shape[1])
    step = max(1, BLOCK_VALUES // x.shape[1])
    for start in range(0, len(x), step):
        block = x[start : start + step].astype(np.float64)
        sums += adjacency(assignments[start : start + step, None], clusters).T @ block
        squares += np.square(block).sum(axis=0)
    return sums, squares


def _names(layout: VectorLayout) -> list[str]:
    """Two views may have columns of the same name."""
    return [
        f"{view.name}: {name}" if view.columns and layout.views[1:] else name
        for view in layout.views
        for name in view.feature_names
    ]
