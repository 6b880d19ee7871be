"""Puts features on one scale, so that neither a unit nor a wide view decides the clusters."""

import numpy as np

from training.core.errors import InputError
from training.core.growing import Growing
from training.data.prepare.unrelated import unrelated_features
from training.data.schema import ViewLayout
from training.data.tables.vectors import VectorLayout

WIDEST_SPAN = 8
BLOCK_VALUES = 2**18
UNRELATED_WEIGHT = 0.05
DEGREES_WEIGHT = 0.001
"""A place's degrees are kept only to describe the clusters."""


class Scaling(Growing):
    """A sample becomes (x[kept] - centre) * factor, with 0 (the mean) for a missing value."""

    kept: list[int]
    centre: list[float]
    factor: list[float]
    fixed: list[int] = []  # noqa: RUF012 (pydantic copies it)
    """Positions among `kept` whose scale no `preprocessing` changes: of places, and `unrelated`."""
    unrelated: list[int] = []  # noqa: RUF012 (pydantic copies it)

    @classmethod
    def fit(
        cls, x: np.ndarray, layout: VectorLayout | None = None, *, weighs: bool = True
    ) -> "Scaling":
        """Standardise each feature, drop constant ones, and give each view the same variance.

        Only if it `weighs` do unrelated columns count for less.
        """
        layout = layout or VectorLayout(views=[ViewLayout(name="features", width=x.shape[1])])
        views, (mean, deviation, span) = layout.views, _statistics(x)
        varies = span > 0
        spread = _spreads(layout, deviation, span)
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
        is_unrelated = unrelated_features(x, layout.column_names, layout.is_embedded, varies)
        is_unrelated &= weighs
        factor[is_unrelated] *= UNRELATED_WEIGHT
        is_fixed = is_unrelated.copy()
        for place in layout.places:
            is_fixed[place.degrees + place.axes] = True
        return cls(
            kept=np.flatnonzero(varies).tolist(),
            centre=mean[varies].tolist(),
            factor=factor[varies].tolist(),
            fixed=np.flatnonzero(is_fixed[varies]).tolist(),
            unrelated=np.flatnonzero(is_unrelated[varies]).tolist(),
        )


def _spreads(layout: VectorLayout, deviation: np.ndarray, span: np.ndarray) -> np.ndarray:
    """What each feature is divided by, within its view."""
    # Plain standardising would blow up a feature that is nearly always the same.
    spread = np.maximum(deviation, span / WIDEST_SPAN)
    # Unscaled, two categories are as far apart as two random values of a standardised column.
    spread[layout.is_category] = 1
    # Standardised, the last components of an SVD, which are noise, would weigh as the first.
    has_components = [view.embedding not in (None, "sentences") for view in layout.views]
    spread[np.repeat(has_components, [view.width for view in layout.views])] = 1
    for place in layout.places:  # It counts as two columns, and is equally far in all directions.
        spread[place.axes] = np.sqrt((deviation[place.axes] ** 2).sum() / 2) or 1
        spread[place.degrees] /= DEGREES_WEIGHT
    return spread


def _statistics(x: np.ndarray) -> np.ndarray:
    """Each feature's mean, deviation and span. A few rows at a time, to bound the memory."""
    step = max(1, BLOCK_VALUES // x.shape[1])
    blocks = np.split(x, range(step, len(x), step))
    counts = np.maximum(1, sum((~np.isnan(block)).sum(axis=0) for block in blocks))
    mean = sum(np.nansum(block, axis=0, dtype=np.float64) for block in blocks) / counts
    variance = sum(np.nansum((block - mean) ** 2, axis=0) for block in blocks) / counts
    span = np.fmax.reduce(x).astype(np.float64) - np.fmin.reduce(x)
    return np.nan_to_num([mean, np.sqrt(variance), span])
