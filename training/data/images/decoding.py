"""From an image file to upright pixels."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from training.data.images.deep_images import deep_pixels

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF")
MAX_PIXELS = 2 * (Image.MAX_IMAGE_PIXELS or 0)
"""Pillow refuses more than this from the header alone."""

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class UnreadableImage(Exception):
    """The message is the reason."""


def decode(file: Path | bytes, least_side: int, keeps_depth: bool = True) -> np.ndarray:
    """Return (height, width, channels): uint8, or float32 for 16-bit and floating-point images.

    16-bit values are brought to the scale of 8-bit ones. A large JPEG is decoded at a reduced
    size, but with both sides at least `least_side`.
    """
    try:
        content = file if isinstance(file, bytes) else file.read_bytes()
        if keeps_depth and (deep := deep_pixels(content)) is not None:
            return deep
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            image.draft(None, (least_side, least_side))
            pixels = _pixels(ImageOps.exif_transpose(image))
    except Image.DecompressionBombError:
        raise UnreadableImage(f"it has more than {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise UnreadableImage("it is not an image of a known format") from None
    except Exception as error:  # Decoders raise many kinds for a damaged file.
        raise UnreadableImage(getattr(error, "strerror", None) or str(error)) from None
    return pixels if pixels.ndim == 3 else pixels[..., None]


def _pixels(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):
        return np.asarray(image, dtype=np.float32) / 257
    if image.mode == "F":
        return np.asarray(image)
    if image.has_transparency_data:
        # What a viewer shows. The colour stored under a transparent pixel is arbitrary.
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.asarray(image.convert("L" if image.mode in ("1", "L") else "RGB"))
