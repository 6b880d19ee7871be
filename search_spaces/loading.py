"""From a preset, file or mapping, with overrides, to a checked sweep."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from search_spaces.defaults import Defaults, sweep_name
from search_spaces.documents import (
    PAPERS,
    Document,
    is_cluster_file,
    is_preset,
    plain,
    read_document,
)
from search_spaces.overrides import apply_override
from search_spaces.schema import PATH_KEYS
from search_spaces.sweep import Sweep
from training.core.errors import InputError
from training.core.files import exists
from training.core.plugins import looking_in
from training.core.remote import on_this_machine
from training.migrations.manifests import upgraded_sweep_file

SweepSource = str | os.PathLike[str] | Mapping[str, Any]


def load_sweep(
    source: SweepSource,
    overrides: Mapping[str, Any] | None = None,
    defaults: Defaults | None = None,
) -> Sweep:
    """`defaults` are those of a stored sweep that is to be resumed."""
    is_stored, defaults = defaults is not None, Defaults.today(defaults)
    overrides, folder = plain(dict(overrides or {})), Path()
    if isinstance(source, Mapping):
        name, document = "sweep", plain(dict(source))
    elif is_preset(source := os.fspath(source)):
        name, document = sweep_name(source), plain(defaults.preset(source))
        if "data.path" in overrides:
            _replace_example_data(source, document, overrides)
    else:
        given, source = source, str(on_this_machine(source))
        name, document = Path(source).stem, read_document(source)
        if is_cluster_file(document):
            raise InputError(f"{source} is a cluster file, but a sweep file or preset goes here.")
        folder = Path(source).expanduser().parent
        _anchor_paths(document, folder)
        is_stored |= Path(source).name == "sweep.yaml" and (
            "://" in given or exists(folder / "manifest.json")
        )
    document = upgraded_sweep_file(document) if is_stored else document
    with looking_in(folder):
        for key, value in overrides.items():
            apply_override(document, key, value)
        return Sweep.checked(name, document, defaults)


def _replace_example_data(name: str, preset: Document, overrides: Mapping[str, Any]) -> None:
    """A preset's clusters and labels belong to its example data, not to the user's.

    A paper's data is part of its experiment, so there `--data` only says where it lies.
    """
    example, path = preset["data"], overrides["data.path"]
    if name.startswith(PAPERS):
        preset.get("grid", {}).pop("data", None)
        if example.get("test") == example["path"]:
            example["test"] = path
    elif path not in (example["path"], [example["path"]]):
        preset["data"] = {}


def _anchor_paths(document: Document, folder: Path) -> None:
    """Let a sweep file name data that lies beside it, wherever the command is run from."""

    def anchored(key: str, value: str) -> str:
        return str(folder / value) if value != "folders" and exists(folder / value) else value

    change_paths(document, anchored)


def change_paths(document: Document, change: Callable[[str, str], str]) -> None:
    """Replace each text that may be a path. `change` is given its key under `data` too."""

    def changed(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [changed(key, item) for item in value]
        if isinstance(value, dict):
            return {k: changed(k, item) if k in PATH_KEYS else item for k, item in value.items()}
        return change(key, value) if isinstance(value, str) else value

    entries = methods.values() if isinstance(methods := document.get("methods"), dict) else ()
    whens = [entry.get("when") for entry in entries if isinstance(entry, dict)]
    for holder in (document, document.get("grid"), *whens):
        if isinstance(holder, dict) and "data" in holder:
            holder["data"] = changed("path", holder["data"])
