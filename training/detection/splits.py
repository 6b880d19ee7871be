"""Finds the annotated images at a path, and tells its splits apart."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from training.answer.structure import Place
from training.core.errors import InputError, listing
from training.core.files import exists, is_hidden
from training.core.remote import on_this_machine
from training.detection.annotations import AnnotatedImage
from training.detection.coco import read_coco
from training.detection.voc import annotation_files, listed_files, read_voc

WHOLE = "whole"
_WORDS = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
}
_LISTS = Path("ImageSets", "Main")

Read = Callable[[], list[AnnotatedImage]]


@dataclass(frozen=True)
class Splits:
    """How to read each split at one place. Data that has none is WHOLE."""

    name: str
    readers: dict[str, Read]

    @classmethod
    def at(cls, place: Place) -> "Splits":
        if len(place.paths) != 1:
            raise InputError(f"A detector takes one folder or file, not {listing(place.paths)}.")
        path, labels = _local(place.paths[0]), _local(place.labels) if place.labels else None
        if labels and not path.is_dir():
            raise InputError(f"With --labels {labels}, {path} must be the folder of the images.")
        if not (readers := _readers(labels or path, path if labels else None)):
            raise InputError(
                f"{labels or path} has no annotations. A detector takes a folder with Pascal VOC's "
                "XML files, a list in its ImageSets/Main, or COCO's JSON file."
            )
        return cls(path.resolve().name, readers)

    def read(self, split: str) -> list[AnnotatedImage]:
        """That split or, if there is only one, that one."""
        if split not in self.readers and len(self.readers) > 1:
            raise InputError(
                f"{self.name} has no {split} split, only {listing(self.readers)}. Give the path "
                "of the one that you mean."
            )
        if not (images := self.readers.get(split, next(iter(self.readers.values())))()):
            raise InputError(f"The {split} split of {self.name} has no images.")
        return images


def _local(given: str) -> Path:
    path = Path(on_this_machine(given))
    path = path.expanduser() if given.startswith("~/") else path
    if not exists(path):
        raise InputError(f"There is no file or folder '{given}'.")
    return path


def _readers(path: Path, images: Path | None) -> dict[str, Read]:
    """`path` holds the annotations. `images` is given if those lie elsewhere."""
    if path.is_dir():
        return _of_folder(path, images)
    if path.suffix.lower() == ".json":
        return {WHOLE: partial(read_coco, path, images)}
    if path.suffix.lower() == ".txt" and path.absolute().parent.match(str(_LISTS)):
        return {WHOLE: partial(_read_listed, path, path.absolute().parents[2], images)}
    return {}


def _of_folder(folder: Path, images: Path | None) -> dict[str, Read]:
    lists = {_WORDS[f.stem]: f for f in _inside(folder / _LISTS) if f.stem in _WORDS}
    if "train" not in lists and exists(both := folder / _LISTS / "trainval.txt"):
        lists = {split: file for split, file in lists.items() if split == "test"} | {"train": both}
    if "train" in lists:
        return {split: partial(_read_listed, f, folder, images) for split, f in lists.items()}
    parts = {_WORDS[f.name.lower()]: f for f in _inside(folder) if f.name.lower() in _WORDS}
    own = {split: _readers(part, images) for split, part in parts.items()}
    if nested := {split: next(iter(each.values())) for split, each in own.items() if each}:
        return nested
    if files := annotation_files(folder):
        return {WHOLE: partial(read_voc, files, images or folder)}
    return {split: partial(read_coco, file, images) for split, file in _coco_files(folder).items()}


def _coco_files(folder: Path) -> dict[str, Path]:
    near = [*_inside(folder), *_inside(folder / "annotations")]
    files = [file for file in near if file.suffix.lower() == ".json"]
    # COCO also has files of captions and of keypoints.
    files = [file for file in files if file.name.startswith("instances")] or files
    by_split: dict[str, Path] = {}
    for file in files:
        words = (_WORDS[word] for word in re.findall("[a-z]+", file.stem.lower()) if word in _WORDS)
        if by_split.setdefault(split := next(words, WHOLE), file) != file:
            raise InputError(f"Both {by_split[split]} and {file} could be meant. Give one's path.")
    return by_split


def _read_listed(file: Path, root: Path, images: Path | None) -> list[AnnotatedImage]:
    return read_voc(listed_files(file, root), images or root)


def _inside(folder: Path) -> list[Path]:
    return sorted(f for f in folder.iterdir() if not is_hidden(f.name)) if folder.is_dir() else []
