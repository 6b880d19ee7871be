"""How a pretrained model's own processor resizes and crops an image."""

from functools import lru_cache

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict


class Framing(BaseModel):
    """Resize to cover `resized`, or to fill it if `stretches`. Then keep `size` of the centre."""

    model_config = ConfigDict(frozen=True)

    size: tuple[int, int]
    """Height and width."""

    resized: tuple[int, int]
    stretches: bool
    resampling: int
    """Pillow's number for the filter."""

    def matrices(self, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
        """For an image of this size, the two that frame it as rows @ image @ columns.T."""
        scale = max(self.resized[0] / height, self.resized[1] / width)
        covering = (int(height * scale + 1e-6), int(width * scale + 1e-6))
        sides = zip((height, width), self.resized if self.stretches else covering, strict=True)
        rows, columns = (
            _resampling(*side, kept, self.resampling)
            for side, kept in zip(sides, self.size, strict=True)
        )
        return rows, columns


@lru_cache(16)
def _resampling(given: int, resized: int, kept: int, resampling: int) -> np.ndarray:
    """Pillow's own weights, which no one mode of torch's `interpolate` has for every filter."""
    identity = Image.fromarray(np.eye(given, dtype=np.float32))
    weights = np.array(identity.resize((given, resized), Image.Resampling(resampling)))
    return weights[(resized - kept) // 2 :][:kept]
