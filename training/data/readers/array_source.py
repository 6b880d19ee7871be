"""Sorts named arrays into id, labels, images and views."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from training.core.errors import InputError, listing
from training.data.limits import REDUCED_WIDTH, check_features, check_values
from training.data.names import is_label_array, is_named_like_id, of_other_splits
from training.data.options import ReadOptions
from training.data.readers.array_files import Arrays
from training.data.readers.axes import has_channels_first, with_samples_first
from training.data.source import ArrayView, ImageItem, Request, Source, dense_chunks
from training.data.tables.cells import NUMBER, as_text

IMAGE_CHUNK = 256


def array_source(name: str, arrays: Arrays, request: Request, *, matlab: bool = False) -> Source:
    options = request.options
    source = Source(name, 0, columns=list(arrays))
    for key in (passed_over := of_other_splits(name, arrays, request.split)):
        source.leave_out(key, f"not of the {request.split or 'train'} split")
    source.is_one_split = bool(passed_over)
    arrays = {key: array for key, array in arrays.items() if key not in passed_over}
    hints = arrays.pop(request.hints, None) if request.hints and len(arrays) > 1 else None
    for key in set(request.schema.hint_columns) & arrays.keys():
        source.leave_out(key, "the hints")
        del arrays[key]
    label_key, id_key, data = _sort_arrays(source, arrays, options)
    if options.samples == "columns" or (matlab and options.samples == "auto"):
        label_count = arrays[label_key].size if label_key else None
        data = with_samples_first(source, data, label_count, request)
    source.count = max(data.values(), key=lambda array: array.ndim).shape[0]
    for key in [key for key in data if data[key].ndim == 1 and len(data) > 1]:
        source.leave_out(key, "one value per row or fewer, so neither a view nor named like labels")
        del data[key]
    if len({array.shape[0] for array in data.values()}) != 1:
        raise InputError(
            f"{name}: its arrays differ in their number of samples: {_shapes(data)}. "
            "Leave some out with --set data.ignore=[NAME,NAME]."
        )
    if id_key and id_key != options.id and not _is_per_sample(arrays[id_key], source.count):
        source.leave_out(id_key, "named like ids, but not one per sample")
    elif id_key:
        source.identify(id_key, one_per_sample(f"{name}: '{id_key}'", arrays[id_key], source.count))
    if hints is not None:
        source.hints = one_per_sample(f"{name}: '{request.hints}'", hints, source.count)
    if label_key:
        _add_labels(source, label_key, arrays[label_key], asked=label_key == options.labels)
    _add_samples(source, data, request)
    return source


def text_column(values: Any) -> pa.ChunkedArray:
    flat = np.asarray(values).ravel()
    if flat.dtype.kind in "SO":
        flat = np.array([_text_or_none(value) for value in flat], dtype=object)
    elif flat.dtype.kind == "f":
        flat = flat.astype(np.float64)
    return as_text(pa.chunked_array([pa.array(flat.astype(flat.dtype.newbyteorder("=")))]))


def one_per_sample(name: str, array: Any, count: int) -> pa.ChunkedArray:
    if not _is_per_sample(array, count):
        raise InputError(f"{name} has the shape {array.shape}, but there are {count:,} samples.")
    return text_column(array)


def _text_or_none(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return None if value is None or str(value) in ("nan", "<NA>") else str(value)


def _sort_arrays(
    source: Source, arrays: Arrays, options: ReadOptions
) -> tuple[str | None, str | None, Arrays]:
    """Return the names of the labels and of the ids, and the arrays that hold samples."""
    label_key = options.labels if options.labels in arrays else None
    id_key = options.id if options.id in arrays else None
    data = {}
    for key, array in arrays.items():
        variable = re.sub(r".*\.|\{\d+\}", "", key)
        is_numeric = array.dtype.kind in "biuf" and array.ndim > 0
        if key in (label_key, id_key):
            continue
        if key in options.ignore or variable in options.ignore:
            source.leave_out(key, "listed under data.ignore")
        elif len(arrays) > 1 and is_label_array(variable) and label_key is None:
            label_key = key
        elif len(arrays) > 1 and is_label_array(variable):
            source.leave_out(key, "named like labels")
        elif len(arrays) > 1 and id_key is None and _could_be_ids(variable, array):
            id_key = key
        elif is_numeric:
            data[key] = array
        else:
            source.leave_out(key, "not an array of real numbers")
    if not data:
        raise InputError(f"{source.name} holds no array of real numbers: {_shapes(arrays)}.")
    for key, array in data.items():
        if 0 in array.shape:
            raise InputError(f"{source.name}: '{key}' is empty; its shape is {array.shape}.")
    return label_key, id_key, data


def _could_be_ids(name: str, array: Any) -> bool:
    is_named = is_named_like_id(name.removesuffix("s"), loosely=True)
    return is_named and array.ndim > 0 and _is_per_sample(array, max(array.shape))


def _is_per_sample(array: Any, count: int) -> bool:
    return isinstance(array, np.ndarray) and array.size == count and count in array.shape


def _add_labels(source: Source, key: str, array: Any, *, asked: bool) -> None:
    fits = _is_per_sample(array, source.count)
    if asked or (fits and not (array.dtype.kind == "f" and np.nansum(array % 1) > 0)):
        source.labels = one_per_sample(f"{source.name}: '{key}'", array, source.count)
        source.labels_from = f"the array '{key}'"
    else:
        source.leave_out(key, "named like labels, but not one class per sample")


def _add_samples(source: Source, data: Arrays, request: Request) -> None:
    options, first = request.options, next(iter(data.values()))
    are_series = options.kind == "auto" and not request.schema.holds_images and _are_series(first)
    if are_series:
        source.notes.append(f"{source.name}: taken as series, and not as images of data.kind.")
    if options.kind != "vectors" and not are_series and any(a.ndim > 2 for a in data.values()):
        if len(data) > 1 or first.ndim > 4:
            raise InputError(
                f"{source.name}: images must be one array of 3 or 4 dimensions, but it holds "
                f"{_shapes(data)}. Leave some out with data.ignore, or flatten them all with "
                "--set data.kind=vectors."
            )
        channels_first = has_channels_first(source.name, first.shape, options)
        source.images = lambda: _images(first, channels_first)
        source.honoured |= {"samples", "channels"} if first.ndim == 4 else {"samples"}
    elif options.kind == "images":
        raise InputError(f"data.kind: {source.name} holds {_shapes(data)}, which are not images.")
    else:
        gaps = [float(each) for each in options.missing if re.match(NUMBER, each)]
        source.views = [
            _view(key if len(data) > 1 else source.name, array, gaps) for key, array in data.items()
        ]
        source.honoured |= {"samples", "missing"}


def _are_series(array: Any) -> bool:
    """(series, time, 1) and the like, or channels whose ends are padded with NaN."""
    if array.ndim != 3:
        return False
    ends = np.asarray(array[:IMAGE_CHUNK, -1, -1], float)
    return 1 in array.shape[1:] or bool(np.isnan(ends).mean() > 0.2)


def _images(array: np.ndarray, channels_first: bool) -> Iterator[ImageItem]:
    for chunk in dense_chunks(array, IMAGE_CHUNK):
        if chunk.ndim == 3:
            chunk = chunk[..., None]
        yield from np.moveaxis(chunk, 1, -1) if channels_first else chunk


def _view(name: str, array: Any, gaps: list[float]) -> ArrayView:
    width, is_sparse = int(np.prod(array.shape[1:])), hasattr(array, "tocsr")
    check_features(name, width, is_sparse=is_sparse)
    if is_sparse:
        check_values(name, array.shape[0] * min(width, REDUCED_WIDTH))
    if gaps and is_sparse:
        array = array.tocsr().astype(float)
        array.data[np.isin(array.data, gaps)] = np.nan
    view = ArrayView(name, 0, width, lambda rows: iter(())).holding(array)

    def chunks(rows: int) -> Iterator[np.ndarray]:
        for x in view.chunks(rows):
            yield np.where(np.isin(x, np.array(gaps, np.result_type(x, np.float32))), np.nan, x)

    return replace(view, chunks=chunks) if gaps else view


def _shapes(arrays: Arrays) -> str:
    return listing(f"{key} {array.shape}" for key, array in arrays.items()) or "nothing"
