"""The one way into data, for running a sweep, inspecting and predicting."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from training.data.limits import check_views
from training.data.options import ReadOptions
from training.data.readers import files
from training.data.readers.anndata_files import anndata_source
from training.data.readers.array_files import read_arrays
from training.data.readers.array_source import array_source, text_column
from training.data.readers.builtin import BUILTIN_NAMES, builtin_name, builtin_source
from training.data.readers.folders import Folder, are_shards, image_files_source
from training.data.readers.joining import join_views
from training.data.readers.labels import labels_from_file, labels_from_object
from training.data.readers.remote import is_uri, on_this_machine
from training.data.source import Request, Source, TableView
from training.data.tables.opening import open_table
from training.data.tables.table import clean_name, frame_table, parquet_table
from training.data.tables.table_source import table_source
from training.errors import InputError, listing, near_miss


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_available(path: str) -> bool:
    return is_uri(path) or files.exists(_expanded(path)) or builtin_name(path) is not None


def _expanded(path: str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on a stray ~)


def as_inputs(data: Any) -> list[Any]:
    """A list of paths, tables or matrices is several inputs. A list of rows is one."""
    if isinstance(data, list | tuple) and all(
        is_path(item) or len(getattr(item, "shape", ())) >= 2 for item in data
    ):
        return list(data)
    return [data]


@dataclass
class _Opened:
    sources: list[Source] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    labels_file: Path | None = None
    ids_file: Path | None = None
    notes: list[str] = field(default_factory=list)


def open_source(inputs: Sequence[Any], request: Request, labels: Any = None) -> Source:
    """Open paths or Python objects, which are views of the same samples if there are several."""
    if not inputs:
        raise InputError("No data was given.")
    inputs, opened = list(map(on_this_machine, inputs)), _Opened()
    if not request.for_prediction:
        local_labels = {"labels": on_this_machine(request.options.labels)}
        request = replace(request, options=request.options.model_copy(update=local_labels))
    if all(is_path(item) and _is_image(Path(item)) for item in inputs):
        opened.sources.append(_loose_images([Path(item) for item in inputs], request))
    else:
        check_views(len(inputs))
        for position, item in enumerate(inputs, start=1):
            if is_path(item):
                _open_path(os.fspath(item), request, opened, alone=len(inputs) == 1)
            else:
                name = "data" if len(inputs) == 1 else f"view {position}"
                opened.sources.append(_object_source(name, item, request))
    if not opened.sources:
        raise InputError(f"{listing(inputs)}: these are all named like labels. Give the data too.")
    source = join_views(opened.sources)
    source.notes += opened.notes
    source.is_new = request.for_prediction or request.is_held_out
    source.missing, source.rules = request.options.missing, request.options.rules
    source.files = [*opened.files, *filter(None, [opened.labels_file, opened.ids_file])]
    if opened.ids_file and source.ids is None:
        _add_ids(source, opened.ids_file)
    if not request.for_prediction:
        check_named_columns(source, request.options)
        _add_labels(source, request, labels, opened.labels_file)
    return source


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in files.IMAGE_SUFFIXES and files.exists(path) and path.is_file()


def _loose_images(paths: list[Path], request: Request) -> Source:
    paths = [path.absolute() for path in paths]
    root = Path(os.path.commonpath([path.parent for path in paths]))
    return image_files_source(root, paths, label_by_folder=request.options.labels == "folders")


def _open_path(given: str, request: Request, opened: _Opened, *, alone: bool) -> None:
    path = _expanded(given)
    if not given or not files.exists(path):
        if not (name := builtin_name(given)):
            raise _not_found(given, path)
        opened.sources.append(builtin_source(name, request))
    elif path.is_dir():
        _open_folder(Folder.scan(path, request.split), request, opened)
    elif files.is_labels_file(path) and not alone:
        opened.labels_file = path
    elif files.is_ids_file(path) and not alone:
        opened.ids_file = path
    else:
        opened.sources.append(_file_source(path, request))
        opened.files.append(path)


def _not_found(given: str, path: Path) -> InputError:
    beside = list(path.parent.glob("*")) if files.exists(path.parent) else []
    hint = near_miss(path, [*beside, *BUILTIN_NAMES])
    return InputError(f"There is no file or folder '{given}'.{hint}")


def _open_folder(folder: Folder, request: Request, opened: _Opened) -> None:
    opened.labels_file = opened.labels_file or folder.labels_file
    opened.ids_file = opened.ids_file or folder.ids_file
    options, opened_before = request.options, len(opened.sources)
    if folder.images and (folder.holds_images or options.kind == "images"):
        used = folder.images
        by_folder = options.labels == "folders"
        opened.sources.append(image_files_source(folder.path, used, label_by_folder=by_folder))
    else:
        labels = Path(options.labels).resolve() if options.labels else None
        used = [file for file in folder.data_files if file.resolve() != labels]
        if used and are_shards(used):
            opened.sources.append(table_source(parquet_table(used), request))
        else:
            opened.sources += [_file_source(file, request) for file in used]
        opened.files += used
    for source in opened.sources[opened_before:]:
        source.is_one_split |= folder.is_one_split
    opened.notes += folder.note_on_unused(used)


def _file_source(path: Path, request: Request) -> Source:
    suffix = files.format_of(path)
    if suffix == ".h5ad":
        return anndata_source(path, request)
    if suffix in files.ARRAY_SUFFIXES:
        return array_source(path.name, read_arrays(path), request, matlab=suffix == ".mat")
    if suffix in files.TABLE_SUFFIXES:
        return table_source(open_table(path, request.options), request)
    raise files.unsupported(path)


def _object_source(name: str, data: Any, request: Request) -> Source:
    if hasattr(data, "columns"):
        return table_source(frame_table(name, data), request)
    pictures = data if isinstance(data, list | tuple) else [data]
    if pictures and isinstance(pictures[0], Image.Image):
        with files.reading(name, "images"):
            encoded = [_as_file(picture) for picture in pictures]
        return Source(name, len(encoded), images=lambda: iter(encoded))
    with files.reading(name, "an array"):
        if np.ma.is_masked(data):
            data = data.astype(np.float64).filled(np.nan)
        if hasattr(data, "detach"):
            tensor = data.detach().cpu().to_dense()
            data = tensor.float() if tensor.is_floating_point() else tensor
        array = data if hasattr(data, "tocsr") else np.asarray(data)
        if array.dtype == object:
            array = array.astype(np.float64)
    return array_source(name, {name: array}, request)


def _as_file(picture: Image.Image) -> bytes:
    """So that it gets the treatment of an image file, whatever its mode."""
    upright, file = ImageOps.exif_transpose(picture), io.BytesIO()
    (upright.convert("RGBA") if upright.has_transparency_data else upright).save(file, "TIFF")
    return file.getvalue()


def _add_ids(source: Source, path: Path) -> None:
    ((name, ids),) = read_arrays(path).items()
    if ids.size != source.count:
        raise InputError(f"{path} has {ids.size:,} ids for {source.count:,} samples.")
    source.ids, source.id_columns = text_column(ids), [name]


def check_named_columns(source: Source, options: ReadOptions) -> None:
    """A misspelt name must not pass: the column meant would stay among the features."""
    present = [*source.columns, *(name.partition("{")[0] for name in source.columns)]
    ids = [options.id] if options.id else []
    named = {"id": ids, "ignore": options.ignore, "categories": options.categories}
    named |= {"numbers": options.numbers, "text": options.text or []}
    for key, names in named.items():
        for name in names:
            if clean_name(name) not in present:
                raise InputError(
                    f"data.{key}: {source.name} has no column or array '{name}'."
                    f"{near_miss(name, present)}"
                )
    if options.views and not any(isinstance(view, TableView) for view in source.views):
        raise InputError(f"data.views groups a table's columns, but {source.name} is no table.")


def _add_labels(source: Source, request: Request, given: Any, found: Path | None) -> None:
    wanted = request.options.labels
    if given is not None:
        source.labels, source.labels_from = labels_from_object(given, source), "Python"
        return
    is_read = wanted is None or wanted == "folders" or clean_name(wanted) in source.columns
    path = _expanded(wanted) if wanted else found
    if path is None or (is_read and source.labels is not None):
        return
    if request.is_held_out and wanted and not files.exists(path) and wanted != "folders":
        source.notes.append(f"{source.name} has no '{wanted}', so it is taken as unlabelled.")
        return
    if not files.exists(path) or path.is_dir():
        raise _no_such_labels(source, str(wanted))
    source.labels = labels_from_file(path, source, request.options)
    source.labels_from = f"the file {path.name}"


def _no_such_labels(source: Source, wanted: str) -> InputError:
    if wanted == "folders":
        return InputError(f"--labels folders needs a folder of images, and {source.name} is none.")
    columns = source.columns
    known = f" Its columns: {listing(columns)}." if columns else ""
    return InputError(
        f"labels: '{wanted}' is not a file, and not a column or array of {source.name}."
        f"{near_miss(wanted, [*columns, 'folders'])}{known}"
    )
