"""Small image files of some samples."""

import io

import numpy as np
from PIL import Image

from training.data.images.layout import ImageLayout
from training.data.source import Source
from training.data.subsets import subset

MAX_SIDE = 72
LOSSLESS_UP_TO = 32


def thumbnail(sample: np.ndarray, max_side: int = MAX_SIDE) -> bytes:
    """`sample` is prepared. Channels that are not colours are averaged."""
    pixels = sample if sample.dtype == np.uint8 else sample * 255
    pixels = pixels.transpose(1, 2, 0) if len(pixels) == 3 else pixels.mean(axis=0)
    image = Image.fromarray(pixels.round().astype(np.uint8))
    image.thumbnail((max_side, max_side))
    file = io.BytesIO()
    image.save(file, "WEBP", lossless=max(image.size) <= LOSSLESS_UP_TO)
    return file.getvalue()


def thumbnails_from(source: Source, layout: ImageLayout, samples: np.ndarray) -> dict[int, bytes]:
    """Read these images once more. `samples` are in rising order."""
    return {
        int(samples[position]): thumbnail(image)
        for chunk in (layout.chunks(subset(source, samples)) if len(samples) else ())
        for position, image in zip(chunk.rows, chunk.x, strict=True)
    }
