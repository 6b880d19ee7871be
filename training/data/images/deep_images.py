"""Images that Pillow would reduce to 8 bits or to their first page: TIFFs and 16-bit PNGs."""

import io
import math

import numpy as np

MAX_VALUES = 2**29
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_DEEP_PNG_KINDS = (b"\x10\x02", b"\x10\x04", b"\x10\x06")
"""Bytes 24 and 25 of a PNG with 16 bits, and colour or transparency."""

# For each EXIF orientation: quarter turns to the left, and then whether to mirror.
_ORIENTATIONS = {
    **{2: (0, True), 3: (2, False), 4: (2, True), 5: (3, True)},
    **{6: (3, False), 7: (1, True), 8: (1, False)},
}


def deep_pixels(content: bytes) -> np.ndarray | None:
    """Return (height, width, channels), or None if Pillow reads the file whole."""
    if content.startswith(_TIFF_STARTS):
        return _tiff_pixels(content)
    if content.startswith(b"\x89PNG") and content[24:26] in _DEEP_PNG_KINDS:
        import imagecodecs

        _check_size(int.from_bytes(content[16:20]) * int.from_bytes(content[20:24]) * 4)
        pixels = imagecodecs.png_decode(content)
        return _in_eight_bit_units(pixels, has_alpha=pixels.shape[2] != 3)
    return None


def _tiff_pixels(content: bytes) -> np.ndarray | None:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content)) as tiff:
        first, page = tiff.series[0], tiff.series[0].keyframe
        # Pages that were added one by one are a series each. A smaller one is a thumbnail.
        alike = [series for series in tiff.series if series.shape == first.shape]
        is_one_page = len(alike) == 1 and math.prod(first.shape) == math.prod(page.shape)
        is_picture = page.photometric > tifffile.PHOTOMETRIC.MINISBLACK
        has_alpha = any(page.extrasamples) and page.samplesperpixel == (4 if is_picture else 2)
        has_bands = page.samplesperpixel > (3 if is_picture else 1) + has_alpha
        has_bands &= page.photometric != tifffile.PHOTOMETRIC.SEPARATED  # CMYK
        is_shallow = page.bitspersample <= 8 or page.samplesperpixel == 1
        if is_one_page and is_shallow and not has_bands and first.dtype != np.float64:
            return None
        _check_size(len(alike) * math.prod(first.shape))
        planes = [first.axes.index(axis) for axis in "YX"]
        parts = [np.moveaxis(series.asarray(), planes, (0, 1)) for series in alike]
        turns, mirrors = _ORIENTATIONS.get(page.tags.valueof("Orientation"), (0, False))
    pixels = np.rot90(np.concatenate([p.reshape(*p.shape[:2], -1) for p in parts], axis=2), turns)
    return _in_eight_bit_units(pixels[:, ::-1] if mirrors else pixels, has_alpha and is_one_page)


def _check_size(values: int) -> None:
    if values > MAX_VALUES:
        raise ValueError(f"it has more than {MAX_VALUES:,} values")


def _in_eight_bit_units(pixels: np.ndarray, has_alpha: bool) -> np.ndarray:
    if pixels.dtype == np.uint8 and not has_alpha:
        return np.ascontiguousarray(pixels)
    is_whole = pixels.dtype.kind in "iu"
    values = pixels.astype(np.float32) / (257 if is_whole and pixels.itemsize > 1 else 1)
    if not has_alpha:
        return values
    white = 255 if is_whole else 1
    opacity = values[..., -1:] / white
    return values[..., :-1] * opacity + white * (1 - opacity)
