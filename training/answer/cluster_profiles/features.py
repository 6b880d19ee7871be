"""The features of a table or an array that set each cluster apart."""

import numpy as np

from training.answer.cluster_profiles.conditions import Conditions
from training.answer.cluster_profiles.profile import Profile, deviation_of
from training.core.disk_array import Samples
from training.core.neighbours.exact import adjacency
from training.data.prepare.scaling import Scaling
from training.data.tables.vectors import VectorLayout

BLOCK_VALUES = 2**22


def feature_profile(
    x: Samples, leaves: np.ndarray, count: int, layout: VectorLayout, scaling: Scaling
) -> Profile:
    """`x` is scaled, and `leaves` has one of `count` for each of its rows."""
    named = np.flatnonzero(~layout.is_computed[scaling.kept])
    positions, (sums, squares) = np.array(scaling.kept)[named], _sums(x, leaves, count)
    return Profile(
        names=np.array(_names(layout))[positions],
        positions=positions,
        deviation=deviation_of(sums.sum(axis=0), squares, len(x))[named],
        unit=1 / np.array(scaling.factor)[named],
        centre=np.array(scaling.centre)[named],
        offset=layout.offsets[positions],
        is_count=np.zeros(len(named), bool),
        sums=sums[:, named],
    )


def feature_conditions(
    x: Samples, leaves: np.ndarray, profile: Profile, layout: VectorLayout, scaling: Scaling
) -> Conditions | None:
    if not len(profile.names):
        return None
    columns = np.searchsorted(scaling.kept, profile.positions)
    return Conditions.of(x, leaves, profile, columns, layout.is_category[profile.positions])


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
