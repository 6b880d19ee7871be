"""Boxes as the rows of a table, in the pixels of the images as they were given."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from training.detection.canvas import Canvas
from training.detection.targets import CLASS, CONFIDENCE, CORNERS, NO_BOX

CORNER_COLUMNS = ("x_min", "y_min", "x_max", "y_max")
SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "label": pa.string(),
        **dict.fromkeys(("confidence", *CORNER_COLUMNS), pa.float64()),
    }
)


def box_columns(
    boxes: np.ndarray, sizes: np.ndarray, canvas: Canvas, classes: Sequence[str]
) -> dict[str, Any]:
    """`row` is each box's image. `sizes` are the images' widths and heights."""
    is_box = boxes[..., CLASS] != NO_BOX
    rows, found = np.nonzero(is_box)[0], boxes[is_box].astype(float)
    corners = found[:, CORNERS] / canvas.scales(sizes[rows])[:, None]
    corners = np.minimum(corners, np.tile(sizes[rows], 2)).round(2)
    is_inside = (corners[:, 2:] > corners[:, :2]).all(axis=1)  # The canvas can be larger.
    found, corners = found[is_inside], corners[is_inside]
    return {
        "row": rows[is_inside],
        "label": pa.array(classes, pa.string()).take(found[:, CLASS].astype(int)),
        "confidence": found[:, CONFIDENCE],
        **dict(zip(CORNER_COLUMNS, corners.T, strict=True)),
    }
