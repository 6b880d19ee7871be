"""Prepares the data of a structured task, which reads its own annotations."""

from dataclasses import dataclass, replace

import numpy as np

from orchestration.inputs.held_out import DEFAULT_VALIDATION, HeldOutReader
from search_spaces.schema import DataSection
from training.answer.structure import (
    AnnotatedData,
    AnnotatedSplit,
    DataRequest,
    Place,
)
from training.answer.task import Task
from training.core.errors import InputError
from training.data.description import Description
from training.data.prepare.collecting import describe_skipped
from training.data.prepare.preparation import Preparer, Split
from training.data.prepare.preprocessing import Preprocessing

_USED_KEYS = {
    *("path", "labels", "validation", "validation_labels", "test", "test_labels"),
    *("classes", "image_size", "earlier"),
}


@dataclass(frozen=True)
class PreparedAnnotations:
    preprocessing: Preprocessing
    description: Description
    splits: dict[str, Split]


def request_of(data: DataSection, task: Task) -> DataRequest:
    if unused := sorted(data.model_dump(exclude_defaults=True).keys() - _USED_KEYS):
        raise InputError(f"data.{unused[0]}: a {task.product} does not use it. Leave it out.")

    def place(paths: list[str], labels: str | None) -> Place | None:
        usual = data.labels if paths == data.path else None
        return Place(paths, labels or usual) if paths else None

    return DataRequest(
        Place(data.path, data.labels),
        place(data.validation_paths, data.validation_labels),
        data.validation if isinstance(data.validation, float) else DEFAULT_VALIDATION,
        isinstance(data.validation, float),
        place(data.test, data.test_labels),
        data.image_size,
        tuple(data.classes),
    )


def prepare_annotated(
    read: AnnotatedData, data: DataSection, preparer: Preparer
) -> PreparedAnnotations:
    own = read.splits["train"]
    preprocessing, train, images = preparer.images(
        own.source, data.read_options, read.survey, read.layout, None
    )
    streamed = [item for item in images.treatments if item[0] == "Streamed"]
    description = Description(images.headline, read.facts, [*read.treatments, *streamed])
    splits = {"train": _annotated(train, own, read)}
    reader = HeldOutReader(preparer, preprocessing, description)
    for name, split in read.splits.items():
        if name != "train":
            prepared = reader.prepared(
                name.capitalize(), split.source, train, splits.get("validation")
            )
            splits[name] = _annotated(prepared, split, read)
    trained = read.classes[: read.trained_classes]
    splits["train"] = replace(splits["train"], classes=trained)
    return PreparedAnnotations(preprocessing, description, splits)


def _annotated(split: Split, own: AnnotatedSplit, read: AnnotatedData) -> Split:
    if unread := dict(zip(split.skipped["row"], split.skipped["reason"], strict=True)):
        raise InputError(
            f"An annotated image cannot be read: {describe_skipped(own.source, unread)}. Mend "
            "it, or remove its annotations."
        )
    rows = np.array([row for row, _ in own.skipped], int)
    skipped = {
        "row": rows.tolist(),
        "id": own.source.ids_at(rows).to_pylist(),
        "reason": [reason for _, reason in own.skipped],
    }
    split = split.changing(targets=own.targets, class_sizes=read.class_sizes)
    return replace(split, skipped=skipped, classes=read.classes, sizes=own.sizes)
