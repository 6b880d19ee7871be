"""From a preset, file or mapping, with overrides, to a checked sweep."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from search_spaces.documents import Document, is_preset, plain, read_document
from search_spaces.overrides import apply_override
from search_spaces.sweep import Sweep
from training.data.files import exists
from training.errors import InputError

SweepSource = str | os.PathLike[str] | Mapping[str, Any]


def load_sweep(source: SweepSource, overrides: Mapping[str, Any] | None = None) -> Sweep:
    overrides = plain(dict(overrides or {}))
    if isinstance(source, Mapping):
        name, document = "sweep", plain(dict(source))
    else:
        source = os.fspath(source)
        name, document = Path(source).stem, read_document(source)
        if not is_preset(source):
            _anchor_paths(document, Path(source).expanduser().parent)
        elif "data.path" in overrides:
            _drop_example_data(document, overrides)
    for key, value in overrides.items():
        apply_override(document, key, value)
    return Sweep.checked(name, document)


def _drop_example_data(preset: Document, overrides: Mapping[str, Any]) -> None:
    """A preset's number of clusters belongs to its example data, not to the user's."""
    example = preset.pop("data")
    if overrides["data.path"] in (example["path"], [example["path"]]):
        preset["data"] = example
    elif "grid.clusters" in overrides:
        preset["data"] = {"clusters": example["clusters"]}  # Each cell replaces it.
    elif "data.clusters" not in overrides:
        raise InputError("Say how many clusters to find in your data, with --clusters K.")


def _anchor_paths(document: Document, folder: Path) -> None:
    """Let a sweep file name data that lies beside it, wherever the command is run from."""

    def anchored(value: Any) -> Any:
        if isinstance(value, list):
            return [anchored(item) for item in value]
        if isinstance(value, dict):
            located = ("path", "test", "labels", "test_labels")
            return {key: anchored(item) if key in located else item for key, item in value.items()}
        is_path = isinstance(value, str) and value != "folders" and exists(folder / value)
        return str(folder / value) if is_path else value

    for holder in (document, document.get("grid")):
        if isinstance(holder, dict) and "data" in holder:
            holder["data"] = anchored(holder["data"])
