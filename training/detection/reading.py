"""From the places in a sweep file to each split's images, targets and description."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from training.answer.structure import AnnotatedData, AnnotatedSplit, DataRequest
from training.core.errors import InputError, listing, near_miss
from training.data.images.layout import Survey
from training.data.imbalance import validation_mask
from training.data.names import natural_order
from training.data.source import Source
from training.detection.annotations import AnnotatedImage, Role
from training.detection.canvas import Canvas
from training.detection.splits import Splits
from training.detection.targets import objects_per_class, targets_of

Images = dict[str, list[AnnotatedImage]]


def read_annotated(request: DataRequest) -> AnnotatedData:
    images, name, notes = _images_by_split(request)
    images = _of_classes(images, request.classes, name)
    for split, own in images.items():
        if not any(box.role is Role.OBJECT for image in own for box in image.boxes):
            skipped = next((f" In {i.id}, {i.skipped[0]}." for i in own if i.skipped), "")
            raise InputError(f"The {split} split of {name} has no box that can be used.{skipped}")
    trained = _labels_in(images["train"], ())
    classes = _labels_in([image for own in images.values() for image in own], trained)
    sources = {split: _source(name, own) for split, own in images.items()}
    survey, sizes = Survey.of(sources["train"]), np.array([i.size for i in images["train"]])
    canvas = Canvas.suiting(survey, sizes, request.image_size)
    splits = {
        split: AnnotatedSplit(
            sources[split],
            targets_of(own, canvas, classes),
            np.array([image.size for image in own]),
            [(row, reason) for row, image in enumerate(own) for reason in image.skipped],
        )
        for split, own in images.items()
    }
    counts = objects_per_class(splits["train"].targets, len(classes))
    if unseen := classes[len(trained) :]:
        notes.append(f"No training image has a box of {listing(unseen, 5)}.")
    each = listing(
        (f"{label} ({count:,})" for label, count in zip(trained, counts, strict=False)), 10
    )
    facts = [("Labels", f"{counts.sum():,} boxes of {each}")]
    resized = ("Resized", f"to fit {canvas.width}×{canvas.height} px, whole")
    treatments = [resized, *_mended(images), *(("Note", note) for note in notes)]
    return AnnotatedData(splits, survey, canvas, classes, len(trained), counts, facts, treatments)


def _images_by_split(request: DataRequest) -> tuple[Images, str, list[str]]:
    splits, notes = Splits.at(request.train), []
    images = {"train": splits.read("train")}
    if request.validation:
        images["validation"] = Splits.at(request.validation).read("validation")
    elif (
        "validation" in splits.readers and "train" in splits.readers and not request.is_share_given
    ):
        images["validation"] = splits.read("validation")
    else:
        images = _carved(images["train"], request.validation_share, splits.name)
        held = len(images["validation"])
        notes.append(f"{held:,} images are held out. Their boxes choose the winner.")
    if request.test:
        images["test"] = Splits.at(request.test).read("test")
        used = {i.file.resolve() for i in (*images["train"], *images["validation"])}
        if all(image.file.resolve() in used for image in images["test"]):
            raise InputError(
                f"data.test: {splits.name} has no test split apart from the images that are "
                "trained or validated on. Give other images, or leave --test out."
            )
    elif "test" in splits.readers and len(splits.readers) > 1:
        notes.append("The test split is not used. To score it, give the same path as --test.")
    return images, splits.name, notes


def _carved(images: list[AnnotatedImage], share: float, name: str) -> Images:
    """Each image counts under its rarest class, so that rare classes reach both parts."""
    labels, counts = np.unique([b.label for i in images for b in i.boxes], return_counts=True)
    ranks = {label: rank for rank, label in enumerate(labels[np.argsort(counts, kind="stable")])}
    rarest = [min((ranks[box.label] for box in i.boxes), default=len(ranks)) for i in images]
    is_held = validation_mask(np.array(rarest), share)
    if not is_held.any():
        raise InputError(
            f"data.validation: {name} has too few images to hold any out. Give more, or the path "
            "of a validation set."
        )
    return {
        split: [images[row] for row in np.flatnonzero(is_held == (split == "validation"))]
        for split in ("train", "validation")
    }


def _of_classes(images: Images, wanted: tuple[str, ...], name: str) -> Images:
    if not wanted:
        return images
    present = _labels_in(images["train"], ())
    if absent := [label for label in wanted if label not in present]:
        raise InputError(
            f"data.classes: {name} has no class '{absent[0]}'.{near_miss(absent[0], present)} "
            f"Its classes: {listing(present)}."
        )
    return {
        split: [replace(i, boxes=tuple(b for b in i.boxes if b.label in wanted)) for i in own]
        for split, own in images.items()
    }


def _labels_in(images: list[AnnotatedImage], first: tuple[str, ...]) -> tuple[str, ...]:
    labels = {box.label for image in images for box in image.boxes}
    return (*first, *sorted(labels - {*first}, key=natural_order))


def _source(name: str, images: list[AnnotatedImage]) -> Source:
    files: list[Path] = [image.file for image in images]
    ids = pa.chunked_array([[image.id for image in images]], pa.string())
    return Source(name, len(files), images=lambda: iter(files), ids=ids)


def _mended(images: Images) -> list[tuple[str, str]]:
    every = [image for own in images.values() for image in own]
    skipped = [f"in {image.id}, {reason}" for image in every for reason in image.skipped]
    clipped = [image.id for image in every if image.clipped]
    treatments = []
    if skipped:
        rest = f"; and {len(skipped) - 5:,} more" if skipped[5:] else ""
        treatments.append(("Skipped", "; ".join(skipped[:5]) + rest))
    if clipped:
        treatments.append(("Clipped", f"boxes that reach past the edge of {listing(clipped, 5)}"))
    return treatments
