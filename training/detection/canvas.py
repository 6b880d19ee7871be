"""Brings images of any size onto one canvas, whole and undistorted, so that they can be batched."""

import math

import numpy as np
from numpy.typing import ArrayLike

from training.data.images.layout import ImageLayout, Survey
from training.networks.framing import fit_to

DEFAULT_LONGER_SIDE = 320
STRIDE = 32
"""Both sides are multiples of the backbone's coarsest stride."""


class Canvas(ImageLayout):
    """Each image is scaled to fit, and lies in the top left corner. The rest is black."""

    @classmethod
    def suiting(cls, survey: Survey, sizes: np.ndarray, longer_side: int | None) -> "Canvas":
        """`sizes` has the training images' widths and heights. Nine in ten fit the longer side."""
        longer = sizes.max(axis=1, keepdims=True)
        side = longer_side or min(np.median(longer), DEFAULT_LONGER_SIDE)
        shares = np.quantile(sizes / longer, 0.9, axis=0)
        width, height = (STRIDE * math.ceil(side * share / STRIDE) for share in shares)
        values = ImageLayout.fit(survey, None).model_dump()
        return cls.model_validate(values | {"width": width, "height": height})

    def scales(self, sizes: ArrayLike) -> np.ndarray:
        """For images' widths and heights: the canvas's pixels for each of theirs."""
        return (np.array([self.width, self.height]) / np.asarray(sizes)).min(axis=-1)

    def fitted(self, pixels: np.ndarray) -> np.ndarray:
        scale = self.scales(pixels.shape[1::-1])
        height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
        margins = ((0, self.height - height), (0, self.width - width), (0, 0))
        return np.pad(fit_to(pixels, height, width), margins)
