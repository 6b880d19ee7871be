"""A held-out split's rows of the final tables: its boxes, and a few images to draw them on."""

import numpy as np

from training.answer.cluster_profiles.thumbnails import thumbnail
from training.answer.structure import FinishedSplit, SplitAnswer
from training.detection.boxes import box_columns
from training.detection.canvas import Canvas

EXAMPLES = 6
EXAMPLE_SIDE = 480


def split_answer(detections: np.ndarray, split: FinishedSplit) -> SplitAnswer:
    canvas, targets = split.layout, split.dataset.targets
    assert isinstance(canvas, Canvas)
    assert targets is not None
    found = box_columns(detections, split.sizes, canvas, split.classes)
    truth = box_columns(targets, split.sizes, canvas, split.classes)
    truth |= {"truth": truth["label"], "label": None, "confidence": None}
    # Evenly spaced, so that they show the usual case and not the best.
    rows = np.unique(np.linspace(0, len(targets) - 1, EXAMPLES).round().astype(int))
    covered = (split.sizes * canvas.scales(split.sizes)[:, None]).round().clip(min=1).astype(int)
    pictures = [
        thumbnail(split.dataset.x[row][:, : covered[row, 1], : covered[row, 0]], EXAMPLE_SIDE)
        for row in rows
    ]
    width, height = split.sizes[rows].T.astype(float)
    samples = {"row": rows, "thumbnail": pictures, "width": width, "height": height}
    return SplitAnswer([found, truth], samples)
