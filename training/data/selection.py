"""Picks the rows that a condition uses: its splits, classes, imbalance and validation rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from pydantic import Field, field_validator

from training.core.dataset import UNLABELLED
from training.core.errors import InputError, listing, near_miss
from training.data.imbalance import Shape, imbalanced_rows, validation_mask
from training.data.options import FILE_FORMAT_KEYS, Names, ReadOptions
from training.data.prepare.classes import class_names, class_numbers, spelt_alike
from training.data.readers.reading import check_keys_are_honoured, open_source
from training.data.source import Request, Source
from training.data.subsets import concatenated, subset

MIN_VALIDATION_ROWS = 2


class SelectionOptions(ReadOptions):
    splits: list[Literal["train", "validation", "test"]] = Field(default_factory=list)
    """Those to train on, joined."""

    classes: Names = Field(default_factory=list)
    imbalance_ratio: float = Field(default=1.0, gt=0, le=1)
    """The smallest class's size over the largest's."""

    imbalance_shape: Shape = "long_tail"

    @field_validator("splits", mode="before")
    @classmethod
    def _is_a_list(cls, splits: Any) -> Any:
        return [splits] if isinstance(splits, str) else splits

    @property
    def held_out_paths(self) -> list[str]:
        return []

    def keys_of_other_files(self, request: Request) -> set[str]:
        """They may bear on labels or held-out data, or on the format that a stored sweep had."""
        if self.held_out_paths or request.schema.tables is not None:
            return {*FILE_FORMAT_KEYS, "missing"}
        return {"encoding", "missing"} if self.labels or request.hints else set()

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions.model_validate(self.model_dump(include=set(ReadOptions.model_fields)))


@dataclass(frozen=True)
class Selection:
    """A source, and its training and validation rows."""

    whole: Source
    training: Source
    validation: Source | None = None

    @classmethod
    def open(
        cls,
        inputs: Sequence[Any],
        options: SelectionOptions,
        request: Request,
        labels: Any = None,
    ) -> "Selection":
        whole = _joined_splits(inputs, options, request, labels)
        check_keys_are_honoured(whole, options, options.keys_of_other_files(request))
        if options.classes:
            _check_has_classes(whole, options.classes)
        return cls(whole, _imbalanced(of_classes(whole, options.classes), options))

    def holding_out(self, share: float) -> "Selection":
        source = self.training
        is_held = validation_mask(_numbered(source, "validation"), share)
        if is_held.sum() < MIN_VALIDATION_ROWS:
            raise InputError(
                f"data.validation: {source.name} has too few classes of two or more samples to "
                "hold any out. Check the labels, or give the path of a validation set."
            )
        source.notes.append(
            f"{is_held.sum():,} samples, about {share:.0%} of each class, are held out. Their "
            "labels choose the winner."
        )
        validation = replace(subset(source, np.flatnonzero(is_held)), other_rows=[])
        return replace(
            self, training=subset(source, np.flatnonzero(~is_held)), validation=validation
        )


def of_classes(source: Source, classes: Sequence[str]) -> Source:
    if not classes:
        return source
    _numbered(source, "classes")
    assert source.labels is not None
    rows = np.flatnonzero(class_numbers(source.labels, classes) != UNLABELLED)
    if not len(rows):
        raise InputError(f"data.classes: {source.name} has none of {listing(classes)}.")
    source.notes.append(f"data.classes keeps {len(rows):,} of {source.count:,} samples.")
    return subset(source, rows)


def _joined_splits(
    inputs: Sequence[Any], options: SelectionOptions, request: Request, labels: Any
) -> Source:
    if not options.splits:
        return open_source(inputs, request, labels)
    sources: dict[str, Source] = {}
    for split in options.splits:
        sources[split] = source = open_source(inputs, replace(request, split=split), labels)
        if not source.is_one_split and options.splits != ["train"]:
            raise InputError(
                f"data.splits: {source.name} has no {split} split. Give a folder whose files or "
                "subfolders are named after the splits, or --set data.splits=[]."
            )
    return concatenated(sources)


def _check_has_classes(source: Source, wanted: Sequence[str]) -> None:
    _numbered(source, "classes")
    names = class_names(source.labels)
    present = set(spelt_alike(names))
    for name, spelling in zip(wanted, spelt_alike(wanted), strict=True):
        if spelling not in present:
            raise InputError(
                f"data.classes: {source.name} has no class '{name}'.{near_miss(name, names)} "
                f"Its classes: {listing(names)}."
            )


def _imbalanced(source: Source, options: SelectionOptions) -> Source:
    ratio, shape = options.imbalance_ratio, options.imbalance_shape
    if ratio == 1:
        return source
    rows = imbalanced_rows(_numbered(source, "imbalance_ratio"), ratio, shape)
    source.notes.append(
        f"imbalance_ratio {ratio:g} ({shape}) keeps {len(rows):,} of {source.count:,} samples."
    )
    return subset(source, rows)


def _numbered(source: Source, key: str) -> np.ndarray:
    if not source.has_labels:
        raise InputError(
            f"data.{key} picks samples by their label, but {source.name} has none. Give --labels."
        )
    return class_numbers(source.labels, class_names(source.labels))
