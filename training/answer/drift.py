"""Notices features whose new values are unlike those that a model was fitted to."""

from collections.abc import Iterator

import numpy as np

from training.answer.support import Support
from training.core.errors import listing
from training.data.prepare.scaling import Scaling
from training.data.tables.vectors import VectorLayout

MARGIN = 0.25
"""A value is far if it is outside the training values by this share of their span."""

MANY = 0.25
NARROW = 0.01
MIN_ROWS_FOR_SPAN = 20


class DriftWatch:
    """Sees the new rows chunk by chunk, in their own units."""

    def __init__(self, layout: VectorLayout, scaling: Scaling, support: Support) -> None:
        names = [name for view in layout.views for name in view.feature_names]
        self._kept, self._names = scaling.kept, np.array(names)[scaling.kept]
        self._is_named, self._offsets = ~layout.is_computed[self._kept], layout.offsets[self._kept]
        ends = np.stack([support.low.numpy(), support.high.numpy()])
        self._low, self._high = ends / scaling.factor + scaling.centre
        self._rows, self._far = np.zeros((2, len(scaling.kept)), int)
        self._least, self._most = np.full((2, len(scaling.kept)), np.nan)

    def see(self, chunk: np.ndarray) -> None:
        x, margin = chunk[:, self._kept], MARGIN * (self._high - self._low)
        self._rows += np.isfinite(x).sum(axis=0)
        self._far += ((x < self._low - margin) | (x > self._high + margin)).sum(axis=0)
        self._least = np.fmin(self._least, np.fmin.reduce(x))
        self._most = np.fmax(self._most, np.fmax.reduce(x))

    def warnings(self) -> Iterator[str]:
        span, usual_span = self._most - self._least, self._high - self._low
        is_far = self._far > MANY * self._rows
        is_narrow = (self._rows >= MIN_ROWS_FOR_SPAN) & (span > 0) & (span < NARROW * usual_span)
        ends = np.stack([self._least, self._most, self._low, self._high]) + self._offsets
        unlike = [
            "'{}' ({:.4g} to {:.4g}, against {:.4g} to {:.4g})".format(self._names[n], *ends[:, n])
            for n in np.flatnonzero((is_far | is_narrow) & (usual_span > 0) & self._is_named)
        ]
        if unlike:
            yield (
                f"The values are unlike the training data's in {listing(unlike, 5)}. If their unit "
                "differs, the answers and their confidence mean little."
            )
