"""Images with their annotated boxes, whichever format they came in."""

import math
import unicodedata
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import BinaryIO

from PIL import ExifTags, Image

from training.core.errors import InputError
from training.core.files import reading
from training.data.images.decoding import FORMATS

MAX_SHARE = 1.5
"""A corner that is a share of the image may overshoot 1 a little."""
MIN_SHARE_INSIDE = 0.5
ROUNDING = 1.0
"""In pixels. Tools count from 0 or from 1, so a box that overshoots by this is not named."""

_TURNED_SIDEWAYS = (5, 6, 7, 8)


class Role(IntEnum):
    """Difficult objects and crowds are not trained on, and neither help nor harm a score."""

    OBJECT = 0
    DIFFICULT = 1
    CROWD = 2


@dataclass(frozen=True)
class Box:
    label: str
    corners: tuple[float, float, float, float]
    """x_min, y_min, x_max and y_max, in pixels of the upright image."""

    role: Role = Role.OBJECT

    @property
    def area(self) -> float:
        left, top, right, bottom = self.corners
        return max(right - left, 0) * max(bottom - top, 0)

    def clipped(self, width: int, height: int) -> "Box":
        left, top, right, bottom = self.corners
        inside = (max(left, 0), max(top, 0), min(right, width), min(bottom, height))
        return replace(self, corners=inside)

    def __str__(self) -> str:
        return f"the '{self.label}' box ({', '.join(f'{value:g}' for value in self.corners)})"


@dataclass(frozen=True)
class AnnotatedImage:
    file: Path
    id: str
    size: tuple[int, int]
    """Width and height."""

    boxes: tuple[Box, ...]
    skipped: tuple[str, ...]
    """What is wrong with each box that was left out."""

    clipped: int

    @classmethod
    def checked(
        cls, file: Path, id: str, boxes: list[Box], stated_size: tuple[float, float], origin: str
    ) -> "AnnotatedImage":
        """`origin` names the annotation file. A `stated_size` of 0 says nothing."""
        width, height = size = upright_size(file)
        if all(stated_size) and stated_size != size:
            raise InputError(
                f"{origin} describes an image of {stated_size[0]:g}×{stated_size[1]:g} px, but "
                f"{file} has {width}×{height}. Was it resized or turned after it was annotated?"
            )
        corners = [value for box in boxes for value in box.corners]
        are_small = all(abs(value) <= MAX_SHARE for value in corners) and min(size) > 4 * MAX_SHARE
        if are_small and any(value % 1 for value in corners):
            raise InputError(
                f"{origin} gives {boxes[0]} of {id} as shares of the image, from 0 to 1. Boxes "
                f"must be in pixels: multiply them by its {width}×{height}."
            )
        kept, skipped, clipped = [], [], 0
        for box in boxes:
            inside = box.clipped(width, height)
            if not (math.isfinite(box.area) and box.area > 0):
                skipped.append(f"{box} has no area")
            elif inside.area < MIN_SHARE_INSIDE * box.area:
                skipped.append(f"{box} lies outside the image of {width}×{height} px")
            else:
                kept.append(inside)
                moves = (abs(a - b) for a, b in zip(box.corners, inside.corners, strict=True))
                clipped += max(moves) > ROUNDING
        return cls(file, id, size, tuple(kept), tuple(skipped), clipped)


def label_of(text: str) -> str:
    """One spelling of a class, however its spaces and accents were typed."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def upright_size(file: Path | BinaryIO) -> tuple[int, int]:
    """Width and height as a viewer shows the image, from its header alone."""
    with reading(str(file), "an image"), Image.open(file, formats=FORMATS) as image:
        is_sideways = image.getexif().get(ExifTags.Base.Orientation) in _TURNED_SIDEWAYS
        return (image.height, image.width) if is_sideways else image.size
