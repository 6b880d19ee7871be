"""Reads `data.hints`: labels for a few rows, from a column or a file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from results.storage.prediction_file import spreadsheet_safe
from search_spaces.schema import DataSection
from training.data.options import ReadOptions
from training.data.readers.files import TABLE_SUFFIXES, exists, suffix_of
from training.data.readers.labels import labels_from_file
from training.data.readers.remote import on_this_machine
from training.data.selection import Selection
from training.data.source import Request, Source
from training.data.tables.cells import as_text
from training.data.tables.opening import open_table
from training.data.tables.table import Table, clean_name
from training.data.tables.table_source import labels_in
from training.errors import InputError

UNKNOWN = "-1"
"""scikit-learn's mark for a row that has no label."""


def open_with_hints(
    inputs: Sequence[Any], data: DataSection, labels: Any
) -> tuple[Selection, pa.ChunkedArray | None]:
    """Open the training data. Also return a hint or null for each row of the whole input."""

    def opened(labels: Any = None, **changes: Any) -> Selection:
        request = Request(data.read_options.model_copy(update=changes), split=data.training_split)
        return Selection.open(inputs, data, request, labels)

    selection = opened(labels)
    if data.hints is None:
        return selection, None
    if (column := clean_name(data.hints)) in selection.whole.columns:
        whole = data.model_copy(update={"classes": [], "imbalance_ratio": 1.0})
        request = Request(data.read_options.model_copy(update={"labels": column}))
        hints = Selection.open(
            inputs, whole, replace(request, split=data.training_split)
        ).whole.labels
        selection = opened(labels, ignore=[*data.ignore, column])
        left_out = selection.whole.left_out
        left_out[:] = [replace(o, reason="the hints") if o.name == column else o for o in left_out]
    else:
        hints = _from_file(data.hints, selection.whole, data.encoding)
    assert hints is not None
    if pc.sum(pc.equal(hints, UNKNOWN), min_count=0).as_py() > len(hints) / 2:
        hints = pc.if_else(pc.equal(hints, UNKNOWN), None, hints)
    if hints.null_count == len(hints):
        raise InputError(f"hints: '{data.hints}' has no label for any row. Fill in a few.")
    return selection, _in_one_spelling(hints)


def _in_one_spelling(hints: pa.ChunkedArray) -> pa.ChunkedArray:
    """Hints are typed by hand, so `Ash` and `ash` are one label. The first spelling is kept."""
    keys = pc.utf8_lower(pc.utf8_normalize(hints, "NFKC"))
    return hints.take(pc.index_in(keys, keys.combine_chunks()))


def _from_file(given: str, source: Source, encoding: str) -> pa.ChunkedArray:
    path = Path(on_this_machine(given)).expanduser()
    options = ReadOptions.model_validate({"encoding": encoding, "rules": source.rules})
    if not exists(path) or path.is_dir():
        raise InputError(f"hints: '{given}' is not a file, and not a column of {source.name}.")
    if suffix_of(path) in TABLE_SUFFIXES:
        table = open_table(path, options)
        named = {name.lower(): name for name in table.columns}
        key = named.get("id") or named.get((source.id_column or "").lower())
        if key and "label" in named:
            return _by_id(table, key, named["label"], source)
    return labels_from_file(path, source, options)


def _by_id(table: Table, key: str, label: str, source: Source) -> pa.ChunkedArray:
    content = table.read([key, label])
    filled = pa.table(
        {"id": as_text(content[key]), "hint": labels_in(table, content[label], label)}
    )
    ids = source.ids_at(np.arange(source.count))
    # `ask` puts an apostrophe before an id that a spreadsheet would run.
    rows = pc.coalesce(*(pc.index_in(filled["id"], each) for each in (ids, spreadsheet_safe(ids))))
    hints: list[str | None] = [None] * source.count
    for row, given in zip(rows.to_pylist(), filled.to_pylist(), strict=True):
        if given["hint"] is None:
            continue
        if row is None:
            raise InputError(
                f"{table.name}: '{given['id'] or ''}' is not an id of the data, such as '{ids[0]}'."
            )
        if hints[row] not in (None, given["hint"]):
            raise InputError(f"{table.name}: the id '{given['id']}' has two different labels.")
        hints[row] = given["hint"]
    return pa.chunked_array([hints], pa.string())
