"""Sees what a folder holds: images, or tables and arrays."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from training.core.errors import InputError, listing
from training.core.files import IMAGE_SUFFIXES, is_hidden, stem_of, suffix_of
from training.data.names import (
    is_label_array,
    is_named_like_id,
    is_part,
    natural_order,
    of_other_splits,
)
from training.data.readers.formats import FORMATS
from training.data.readers.named_matrices import names_beside
from training.data.source import Source

_SPLIT = re.compile(r"(train|test|val|valid|validation)([-_.].*)?", re.IGNORECASE)
_VIEW_SUFFIXES = {suffix for suffix, each in FORMATS.items() if each.counts_in_folder}


@dataclass(frozen=True)
class Folder:
    path: Path
    images: list[Path]
    """At any depth."""

    data_files: list[Path]
    """Tables and arrays directly in the folder."""

    labels_file: Path | None
    ids_file: Path | None
    others: list[Path]
    is_one_split: bool

    @classmethod
    def scan(cls, path: Path, split: str | None) -> "Folder":
        files = visible_files(path)
        other_folders = _of_other_splits(path, files, split) if split else set()
        files = [file for file in files if file not in other_folders]
        images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
        suffixes = _VIEW_SUFFIXES
        if not images and not suffixes & set(map(suffix_of, files)):
            suffixes = FORMATS.keys() - {".txt", ".json"}
        top = [
            file
            for file in files
            if file.parent == path and (suffix_of(file) in suffixes or is_labels_file(file))
        ]
        if matrices := [file for file in files if file.parent == path and names_beside(file)]:
            top = [*matrices, *filter(is_labels_file, top)]
            files = [file for file in files if file not in names_beside(matrices[0])]
        top.sort(key=lambda file: natural_order(file.name) if is_part(file.name) else [])
        passed_over = of_other_splits(str(path), (file.name for file in top), split)
        top = [file for file in top if file.name not in passed_over]
        labels_file = next(filter(is_labels_file, top), None)
        ids_file = next(filter(is_ids_file, top), None)
        data_files = [file for file in top if not is_labels_file(file) and file != ids_file]
        used = {*images, *data_files, labels_file, ids_file}
        others = [file for file in files if file not in used]
        if not images and not data_files:
            held = f"only {_by_suffix(files)}" if files else "nothing"
            raise InputError(f"The folder {path} has no images, tables or arrays; it holds {held}.")
        is_one_split = bool(other_folders if len(images) > len(data_files) else passed_over)
        return cls(path, images, data_files, labels_file, ids_file, others, is_one_split)

    @property
    def holds_images(self) -> bool:
        """A plot among tables, or a table among photos, does not decide it."""
        return len(self.images) > len(self.data_files)

    def note_on_unused(self, used: list[Path]) -> list[str]:
        kept = set(used)
        unused = [f for f in (*self.data_files, *self.images, *self.others) if f not in kept]
        if not unused:
            return []
        names = listing(file.name for file in unused) if len(unused) <= 3 else _by_suffix(unused)
        return [f"{self.path.resolve().name}: not read: {names}."]


def _of_other_splits(root: Path, files: list[Path], split: str) -> set[Path]:
    tops = {file: file.relative_to(root).parts[0] for file in files if file.parent != root}
    passed_over = of_other_splits(str(root), filter(_SPLIT.fullmatch, set(tops.values())), split)
    return {file for file, top in tops.items() if top in passed_over}


def is_labels_file(path: Path) -> bool:
    return suffix_of(path) in (*_VIEW_SUFFIXES, ".txt") and is_label_array(stem_of(path))


def is_ids_file(path: Path) -> bool:
    return suffix_of(path) == ".npy" and is_named_like_id(stem_of(path))


def image_files_source(root: Path, files: list[Path], *, label_by_folder: bool) -> Source:
    """An image's id is its path under `root`."""
    paths = [Path(os.fsencode(f.relative_to(root)).decode(errors="replace")) for f in files]
    source = Source(root.resolve().name, len(files), images=lambda: iter(files))
    source.identify(None, pa.chunked_array([[path.as_posix() for path in paths]]))
    if label_by_folder:
        source.labels = pa.chunked_array([_class_folders(root, paths)], pa.string())
        source.labels_from = "the folder names"
    return source


def _class_folders(root: Path, paths: list[Path]) -> list[str | None]:
    """The class is the first folder on an image's path that is neither a wrapper nor a split."""
    depth = 0
    while names := {path.parts[depth] for path in paths if len(path.parts) > depth + 1}:
        if len(names) > 1 and not all(map(_SPLIT.fullmatch, names)):
            return [path.parts[depth] if len(path.parts) > depth + 1 else None for path in paths]
        depth += 1
    raise InputError(f"--labels folders needs one folder per class, and {root} has none.")


def visible_files(root: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot list the folder {error.filename}: {error.strerror}.")

    files, visited = [], set()
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        visited.add(os.path.realpath(folder))
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if not is_hidden(name) and os.path.realpath(Path(folder, name)) not in visited
        ]
        files += [Path(folder, name) for name in sorted(names) if not is_hidden(name)]
    return files


def _by_suffix(files: list[Path]) -> str:
    counts = Counter(file.suffix.lower() or "other" for file in files)
    return listing(f"{count:,} {suffix} file(s)" for suffix, count in counts.most_common())
