"""Labels that sit in a file of their own, or come as an object from Python."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.data.options import ReadOptions
from training.data.readers.array_files import read_arrays
from training.data.readers.array_source import text_column
from training.data.readers.files import (
    ARRAY_SUFFIXES,
    DELIMITED_SUFFIXES,
    TABLE_SUFFIXES,
    suffix_of,
    unsupported,
)
from training.data.readers.joining import check_ids_differ
from training.data.readers.names import is_label_array, is_label_column, is_named_like_id
from training.data.source import Source
from training.data.tables.cells import as_text
from training.data.tables.opening import open_table
from training.data.tables.table import Table
from training.data.tables.table_source import labels_in
from training.errors import InputError, listing


def labels_from_object(values: Any, source: Source) -> pa.ChunkedArray:
    array = np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
    return _one_per_sample("labels", array, source)


def labels_from_file(path: Path, source: Source, options: ReadOptions) -> pa.ChunkedArray:
    if suffix_of(path) in ARRAY_SUFFIXES:
        arrays = read_arrays(path)
        named = [key for key in arrays if is_label_array(key)] or list(arrays)
        if len(named) != 1:
            raise InputError(f"{path} should hold one array of labels, but has {listing(arrays)}.")
        return _one_per_sample(str(path), arrays[named[0]], source)
    if suffix_of(path) not in TABLE_SUFFIXES:
        raise unsupported(path)
    plain = ReadOptions(encoding=options.encoding, rules=options.rules)
    table = open_table(path, plain)
    if len(table.columns) > 1:
        return _labels_beside_ids(table, source)
    if suffix_of(path) in (*DELIMITED_SUFFIXES, ".xlsx"):
        # One column of words gives a sniffer nothing to go by. The count of samples does.
        cells = open_table(path, plain.model_copy(update={"header": False})).read()[0]
        first = cells[0].as_py().strip()
        is_name = is_label_array(first) and pc.sum(pc.equal(cells, cells[0])).as_py() == 1
        cells = cells[1:] if len(cells) == source.count + 1 or is_name else cells
        return _checked_count(str(path), as_text(cells), source)
    return _checked_count(str(path), labels_in(table, table.read()[0], table.columns[0]), source)


def _labels_beside_ids(table: Table, source: Source) -> pa.ChunkedArray:
    content, columns = table.read(), table.columns
    named = [name for name in columns if is_label_column(name) or is_label_array(name)]
    if not named and len(columns) > 2:
        raise InputError(
            f"{table.name}: which of {listing(columns)} holds the labels? Call that one 'label'."
        )
    label_column = (named or columns[-1:])[0]
    labels = labels_in(table, content[label_column], label_column)
    others = [name for name in columns if name != label_column]
    keyed = [n for n in others if n == source.id_column or is_named_like_id(n, loosely=True)]
    keys = as_text(content[(keyed or others)[0]])
    if source.ids is None:
        return _in_order_of_rows(table.name, keys, _checked_count(table.name, labels, source))
    check_ids_differ(table.name, keys)
    # Lists of images often give file names without their folder or their ending.
    file_names = pc.replace_substring_regex(source.ids, r"^.*/", "")
    stems = pc.replace_substring_regex(file_names, r"\.[^.]*$", "")
    for ids in (source.ids, file_names, stems) if source.images else (source.ids,):
        positions = pc.index_in(ids, keys)
        if positions.null_count < len(positions):
            return labels.take(positions)
    raise InputError(
        f"{table.name}: none of its ids, such as '{keys[0]}', is an id of the data, "
        f"such as '{source.ids[0]}'."
    )


def _in_order_of_rows(name: str, keys: pa.ChunkedArray, labels: pa.ChunkedArray) -> pa.ChunkedArray:
    """Data without ids can be matched only by row numbers, from 0 or from 1."""
    for first in (0, 1):
        numbers = pa.array(np.arange(first, first + len(keys))).cast(pa.string())
        if (positions := pc.index_in(numbers, keys)).null_count == 0:
            return labels.take(positions)
    raise InputError(
        f"{name} gives labels by id, such as '{keys[0]}', but the data has no ids. If both are in "
        "the same order, give a file with the labels alone."
    )


def _one_per_sample(name: str, array: np.ndarray, source: Source) -> pa.ChunkedArray:
    if array.ndim == 0 or array.size != max(array.shape):
        raise InputError(f"{name}: the shape {array.shape} is not one label per sample.")
    return _checked_count(name, text_column(array), source)


def _checked_count(name: str, labels: pa.ChunkedArray, source: Source) -> pa.ChunkedArray:
    if len(labels) != source.count:
        raise InputError(
            f"{name}: there are {len(labels):,} labels for {source.count:,} samples. Give one "
            "per sample, or a table of ids and labels."
        )
    return labels
