"""Boxes as arrays of one shape, (images, boxes, 6), which batch and gather like any other.

A row is x_min, y_min, x_max and y_max on the canvas, the class, and then the Role of an annotated
box or the confidence of a detected one. Rows that only fill up have the class NO_BOX.
"""

from collections.abc import Sequence

import numpy as np

from training.data.limits import check_memory
from training.detection.annotations import AnnotatedImage, Role
from training.detection.canvas import Canvas

CORNERS, CLASS, ROLE, CONFIDENCE = slice(0, 4), 4, 5, 5
WIDTH = 6
NO_BOX = -1


def targets_of(images: list[AnnotatedImage], canvas: Canvas, classes: Sequence[str]) -> np.ndarray:
    shape = (len(images), max(1, *(len(image.boxes) for image in images)), WIDTH)
    check_memory("The boxes", 4 * int(np.prod(shape)), "Leave out the most crowded images.")
    targets, numbers = np.full(shape, NO_BOX, np.float32), {c: n for n, c in enumerate(classes)}
    for own, image in zip(targets, images, strict=True):
        scale = canvas.scales(image.size)
        for place, box in enumerate(image.boxes):
            own[place] = [*(scale * np.array(box.corners)), numbers[box.label], box.role]
    return targets


def objects_per_class(targets: np.ndarray, classes: int) -> np.ndarray:
    objects = targets[targets[..., ROLE] == Role.OBJECT]
    return np.bincount(objects[:, CLASS].astype(int), minlength=classes)
