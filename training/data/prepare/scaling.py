"""Puts features on one scale, so that neither a unit nor a wide view decides the clusters."""

import numpy as np
from pydantic import BaseModel

from training.core.errors import InputError
from training.data.schema import ViewLayout
from training.data.tables.vectors import VectorLayout

WIDEST_SPAN = 8
BLOCK_VALUES = 2**18


class Scaling(BaseModel):
    """A sample becomes (x[kept] - centre) * factor, with 0 (the mean) for a missing value."""

    kept: list[int]
    centre: list[float]
    factor: list[float]

    @classmethod
    def fit(cls, x: np.ndarray, layout: VectorLayout | None = None) -> "Scaling":
        """Standardise each feature, drop constant ones, and give each view the same variance."""
        views = layout.views if layout else [ViewLayout(name="features", width=x.shape[1])]
        mean, deviation, span = _statistics(x)
        varies = span > 0
        # Plain standardising would blow up a feature that is nearly always the same.
        spread = np.maximum(deviation, span / WIDEST_SPAN)
        spread[np.concatenate([_is_one_hot(view) for view in views])] = 1
        is_component = [view.embedding in ("words", "sparse") for view in views]
        # Standardised, the last components of an SVD, which are noise, would weigh as the first.
        spread[np.repeat(is_component, [view.width for view in views])] = 1
        factor = np.divide(1, spread, out=np.zeros(len(spread)), where=varies)
        variances = np.where(varies, deviation * factor, 0) ** 2
        ends = np.cumsum([view.width for view in views])
        for view, end in zip(views, ends, strict=True):
            part = slice(end - view.width, end)
            if not varies[part].any():
                raise InputError(
                    f"All samples in {view.name} are the same; nothing tells them apart."
                )
            factor[part] *= np.sqrt(varies.sum() / len(views) / variances[part].sum())
        return cls(
            kept=np.flatnonzero(varies).tolist(),
            centre=mean[varies].tolist(),
            factor=factor[varies].tolist(),
        )


def _statistics(x: np.ndarray) -> np.ndarray:
    """Each feature's mean, deviation and span. A few rows at a time, to bound the memory."""
    step = max(1, BLOCK_VALUES // x.shape[1])
    blocks = np.split(x, range(step, len(x), step))
    counts = np.maximum(1, sum((~np.isnan(block)).sum(axis=0) for block in blocks))
    mean = sum(np.nansum(block, axis=0, dtype=np.float64) for block in blocks) / counts
    variance = sum(np.nansum((block - mean) ** 2, axis=0) for block in blocks) / counts
    span = np.fmax.reduce(x).astype(np.float64) - np.fmin.reduce(x)
    return np.nan_to_num([mean, np.sqrt(variance), span])


def _is_one_hot(view: ViewLayout) -> np.ndarray:
    """Unscaled, two categories are as far apart as two random values of a standardised column."""
    if view.columns is None:
        return np.zeros(view.width, dtype=bool)
    kinds = [column.kind == "category" for column in view.columns]
    return np.repeat(kinds, [column.width for column in view.columns])
