"""Average precision, by pycocotools."""

import contextlib
import io
from typing import Any

import numpy as np
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from training.detection.annotations import Role
from training.detection.targets import CLASS, NO_BOX

_THRESHOLDS = {"ap": slice(None), "ap50": slice(0, 1), "ap75": slice(5, 6)}
"""Of COCO's IoU thresholds, 0.5 to 0.95 in steps of 0.05."""

_ANY_AREA = [0, 1e12]


class _Scoring(COCOeval):
    """A difficult object takes any number of boxes, as a crowd does, but by the usual overlap."""

    def computeIoU(self, image: int, category: int) -> Any:
        truth = self._gts[image, category]
        found = sorted(self._dts[image, category], key=lambda box: -box["score"])
        boxes = ([box["bbox"] for box in own] for own in (found, truth))
        return mask.iou(*boxes, [int(box["is_region"]) for box in truth])


def precision_by_class(
    detections: np.ndarray, targets: np.ndarray, classes: int
) -> dict[str, np.ndarray]:
    """Each class's AP, AP50 and AP75. They are NaN for a class that has no object here."""
    truth = [
        box | {"iscrowd": role != Role.OBJECT, "is_region": role == Role.CROWD}
        for box, role in _in_coco_form(targets)
    ]
    found = [box | {"score": confidence} for box, confidence in _in_coco_form(detections)]
    with contextlib.redirect_stdout(io.StringIO()):
        scoring = _Scoring(*(_indexed(b, len(targets), classes) for b in (truth, found)), "bbox")
        scoring.params.areaRng, scoring.params.maxDets = [_ANY_AREA], [detections.shape[1]]
        scoring.evaluate()
        scoring.accumulate()
    precision = scoring.eval["precision"][..., 0, 0]  # By threshold, recall and class.
    precision = np.where(precision < 0, np.nan, precision)
    return {name: precision[chosen].mean(axis=(0, 1)) for name, chosen in _THRESHOLDS.items()}


def _in_coco_form(boxes: np.ndarray) -> list[tuple[dict[str, Any], float]]:
    """Each box, with its last column."""
    is_box = boxes[..., CLASS] != NO_BOX
    rows = zip(np.nonzero(is_box)[0].tolist(), boxes[is_box].tolist(), strict=True)
    return [
        (
            {
                "id": id,
                "image_id": image,
                "category_id": int(number),
                "bbox": [left, top, right - left, bottom - top],
                "area": (right - left) * (bottom - top),
            },
            last,
        )
        for id, (image, (left, top, right, bottom, number, last)) in enumerate(rows, start=1)
    ]


def _indexed(boxes: list[dict[str, Any]], images: int, classes: int) -> COCO:
    index = COCO()
    index.dataset = {
        "images": [{"id": number} for number in range(images)],
        "categories": [{"id": number} for number in range(classes)],
        "annotations": boxes,
    }
    index.createIndex()
    return index
