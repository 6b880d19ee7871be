"""Sweep files and presets as plain, unchecked data."""

import io
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from training.core.errors import InputError, listing, near_miss

MAX_BYTES = 256 * 1024
MAX_VALUES = 100_000
MAX_DEPTH = 20
PAPERS = "paper/"

Document = dict[str, Any]


def preset_names() -> list[str]:
    return [
        folder + name.removesuffix(".yaml")
        for folder in ("", PAPERS)
        for name in sorted(
            (file.name for file in (files("search_spaces") / "presets" / folder).iterdir()),
            key=lambda name: Path(name).stem,
        )
        if name.endswith(".yaml")
    ]


def preset_text(name: str) -> str:
    names = preset_names()
    if name not in names:
        raise InputError(
            f"There is no preset '{name}'.{near_miss(name, names)} Presets: {listing(names)}."
        )
    return (files("search_spaces") / "presets" / f"{name}.yaml").read_text(encoding="utf-8")


def is_preset(source: str) -> bool:
    return source in preset_names() and not Path(source).is_file()


def is_cluster_file(document: Document) -> bool:
    return bool(document.keys() & {"provider", "cluster_name", "available_node_types"})


def read_document(source: str) -> Document:
    """Read a preset by its name or a sweep file by its path."""
    text = preset_text(source) if is_preset(source) else _file_text(Path(source).expanduser())
    document = parse_yaml(text, source)
    if not isinstance(document, dict):
        raise InputError(
            f"{source} is not a sweep file: it should hold keys such as `data` and `methods`. "
            "`consweep init digits` writes an example."
        )
    return document


def parse_yaml(text: str, source: str) -> Any:
    # YAML 1.2, in which 5e-5 is a number and a repeated key is an error.
    try:
        return plain(YAML(typ="safe", pure=True).load(text))
    except YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        line = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{source}{line}: this is not valid YAML: {problem}") from None
    except RecursionError:
        raise InputError(f"{source} is nested more than {MAX_DEPTH} levels deep.") from None


def to_yaml(document: Document) -> str:
    writer = YAML(typ="safe", pure=True)
    writer.representer.sort_base_mapping_type_on_output = False
    writer.default_flow_style = False
    text = io.StringIO()
    writer.dump(document, text)
    return text.getvalue()


def plain(document: Any) -> Any:
    """Copy into dicts, lists and Python scalars. YAML's aliases can expand without bound."""
    count = 0

    def copy(value: Any, depth: int) -> Any:
        nonlocal count
        count += 1
        if count > MAX_VALUES or depth > MAX_DEPTH:
            raise InputError(
                f"A sweep may hold {MAX_VALUES:,} values, nested {MAX_DEPTH} levels deep; "
                "this one has more."
            )
        if hasattr(value, "tolist"):
            value = value.tolist()
        if isinstance(value, dict):
            return {key: copy(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple | range):
            return [copy(item, depth + 1) for item in value]
        return str(value) if isinstance(value, Path) else value

    return copy(document, 0)


def flattened(document: Document, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value with its dotted key."""
    for key, value in document.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _file_text(path: Path) -> str:
    if not path.is_file():
        names, beside = preset_names(), path.parent.glob("*.y*ml")
        raise InputError(
            f"'{path}' is neither a file nor a preset.{near_miss(path, [*names, *beside])} "
            f"Presets: {listing(names)}."
        )
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path} is larger than the {MAX_BYTES // 1024} KB that a sweep file may be. "
            "Data goes after --data."
        )
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
