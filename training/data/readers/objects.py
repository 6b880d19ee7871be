"""Data that is given in Python: DataFrames, arrays, tensors, lists and Pillow images."""

import io
from typing import Any

import numpy as np
import pyarrow as pa
from PIL import Image, ImageOps

from training.core.files import reading
from training.data.readers.array_files import Arrays
from training.data.readers.arrow_tables import frame_table
from training.data.source import Source
from training.data.tables.table import Table


def read_object(name: str, data: Any) -> Table | Arrays | Source:
    items = data if isinstance(data, list | tuple) else [data]
    if items and isinstance(items[0], Image.Image):
        with reading(name, "images"):
            encoded = [_as_file(picture) for picture in items]
        return Source(name, len(encoded), images=lambda: iter(encoded))
    with reading(name, "a table" if hasattr(data, "columns") else "an array"):
        if hasattr(data, "columns"):
            return frame_table(name, data)
        if items[1:] and np.ndim(items[0]) == 1 and len(set(map(len, items))) > 1:
            series = pa.array([np.asarray(item, float) for item in items])
            return frame_table(name, pa.table({"series": series}))
        if np.ma.is_masked(data):
            data = data.astype(np.float64).filled(np.nan)
        if hasattr(data, "detach"):
            tensor = data.detach().cpu().to_dense()
            data = tensor.float() if tensor.is_floating_point() else tensor
        array = data if hasattr(data, "tocsr") else np.asarray(data)
        return {name: array.astype(np.float64) if array.dtype == object else array}


def _as_file(picture: Image.Image) -> bytes:
    """So that it gets the treatment of an image file, whatever its mode."""
    upright, file = ImageOps.exif_transpose(picture), io.BytesIO()
    (upright.convert("RGBA") if upright.has_transparency_data else upright).save(file, "TIFF")
    return file.getvalue()
