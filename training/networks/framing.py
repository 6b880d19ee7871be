"""How a pretrained model's own processor resizes and crops an image."""

from functools import lru_cache
from itertools import product

import numpy as np
from PIL import Image, ImageOps
from pydantic import BaseModel, ConfigDict

MAX_ELONGATION = 8
NEARBY_PIXELS = 2


class Framing(BaseModel):
    """Resize to cover `resized`, or to fill it if `stretches`. Then keep `size` of the centre."""

    model_config = ConfigDict(frozen=True)

    size: tuple[int, int]
    """Height and width."""

    resized: tuple[int, int]
    stretches: bool
    resampling: int
    """Pillow's number for the filter."""

    rounds_margin: bool = False
    """Half of an odd margin is rounded by torchvision, and cut short by transformers."""

    def scaled(self, factor: float) -> "Framing":
        size, resized = (
            tuple(round(factor * side) for side in sides) for sides in (self.size, self.resized)
        )
        return self.model_copy(update={"size": size, "resized": resized})

    def with_nearby_sizes(self) -> list["Framing"]:
        """This one first, and then those that resize to a few pixels more or less."""
        steps = sorted(product(range(-NEARBY_PIXELS, NEARBY_PIXELS + 1), repeat=2), key=_unevenness)
        sizes = ((self.resized[0] + down, self.resized[1] + across) for down, across in steps)
        return [
            self.model_copy(update={"resized": (height, width)})
            for height, width in sizes
            if height >= self.size[0] and width >= self.size[1]
        ]

    def start(self, side: int, axis: int) -> int:
        """Where the kept part begins, along a side of a resized image."""
        half = (side - self.size[axis]) / 2
        return round(half) if self.rounds_margin else int(half)

    def covering(self, height: int, width: int) -> tuple[int, int]:
        """The size that such an image is resized to."""
        if self.stretches:
            return self.resized
        scale = max(self.resized[0] / height, self.resized[1] / width)
        return int(height * scale + 1e-6), int(width * scale + 1e-6)

    def resized_centre(self, pixels: np.ndarray) -> np.ndarray:
        """Cut to `resized`, so that images of any shape can be stacked before the last crop."""
        if max(pixels.shape[:2]) > MAX_ELONGATION * min(pixels.shape[:2]):
            # Enlarged whole, a thin strip would fill the memory.
            return fit_to(pixels, *self.resized, self.resampling, self.stretches)
        covering = self.covering(*pixels.shape[:2])
        whole = fit_to(pixels, *covering, self.resampling, stretches=True)
        top, left = (self.start(covering[n], n) - self.start(self.resized[n], n) for n in (0, 1))
        return whole[top:, left:][: self.resized[0], : self.resized[1]]

    def matrices(self, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
        """For an image of this size, the two that frame it as rows @ image @ columns.T."""
        given, covering = (height, width), self.covering(height, width)
        rows, columns = (
            _weights(given[n], covering[n], self.resampling)[self.start(covering[n], n) :][:kept]
            for n, kept in enumerate(self.size)
        )
        return rows, columns


def fit_to(
    pixels: np.ndarray,
    height: int,
    width: int,
    resampling: int = Image.Resampling.BICUBIC,
    stretches: bool = False,
) -> np.ndarray:
    """Scale until the image just covers the size, and keep its centre. Or else stretch it."""
    if pixels.shape[:2] == (height, width):
        return pixels

    def fitted(array: np.ndarray) -> np.ndarray:
        resize = Image.Image.resize if stretches else ImageOps.fit
        return np.asarray(resize(Image.fromarray(array), (width, height), resampling))

    if pixels.dtype == np.uint8 and pixels.shape[2] == 3:
        return fitted(pixels)
    planes = pixels if pixels.dtype == np.uint8 else pixels.astype(np.float32)
    return np.stack([fitted(planes[..., channel]) for channel in range(planes.shape[2])], axis=2)


def _unevenness(steps: tuple[int, ...]) -> tuple[int, int]:
    return abs(steps[0] - steps[1]), abs(steps[0])


@lru_cache(16)
def _weights(given: int, resized: int, resampling: int) -> np.ndarray:
    """Pillow's own weights, which no one mode of torch's `interpolate` has for every filter."""
    identity = Image.fromarray(np.eye(given, dtype=np.float32))
    return np.array(identity.resize((given, resized), Image.Resampling(resampling)))
