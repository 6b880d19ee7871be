"""Tables whose columns have types: Parquet, Feather and DataFrames."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from training.core.files import reading
from training.data.limits import check_columns
from training.data.names import clean_name
from training.data.options import ReadOptions
from training.data.tables.cells import is_encoded_image, is_numeric
from training.data.tables.table import Batches, Table, distinct_names, in_memory

BATCH_ROWS = 256
_UNNAMED_INDEX = "__index_level_0__"


def read_parquet(path: Path, options: ReadOptions) -> Table:
    described = pq.read_metadata(path)
    schema = described.schema.to_arrow_schema()

    def batches(positions: list[int]) -> Iterator[pa.RecordBatch]:
        names = [schema.field(position).name for position in positions]
        is_light = len(names) <= 32 and not any(schema.field(n).type.num_fields for n in names)
        is_light = is_light and not any(is_encoded_image(schema.field(n).type) for n in names)
        with (
            reading(path, "Parquet"),
            pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file,
        ):
            for batch in file.iter_batches(BATCH_ROWS * (64 if is_light else 1), columns=names):
                yield batch.select(names)

    return _table(path.name, schema, described.num_rows, batches, path.parent)


def read_feather(path: Path, options: ReadOptions) -> Table:
    from pyarrow.dataset import dataset

    file = dataset(str(path), format="feather")

    def batches(positions: list[int]) -> Iterator[pa.RecordBatch]:
        with reading(path, "Feather"):
            names = [file.schema.field(position).name for position in positions]
            yield from file.to_batches(columns=names, batch_readahead=0)

    return _table(path.name, file.schema, file.count_rows(), batches, path.parent)


def frame_table(name: str, frame: Any, folder: Path = Path()) -> Table:
    """Wrap a pandas DataFrame, or anything else that Arrow can take as a table."""
    if not hasattr(frame, "select_dtypes"):
        content = pa.table(frame)
        return _table(name, content.schema, len(content), in_memory(content), folder)
    check_columns(name, frame.shape[1])
    pairs = [(str(title), _arrow_column(column)) for title, column in frame.items()]
    levels = [_index_name(level, number) for number, level in enumerate(frame.index.names)]
    if levels != [_UNNAMED_INDEX] or not np.array_equal(frame.index, np.arange(len(frame))):
        pairs += [
            (level, _arrow_column(frame.index.get_level_values(number)))
            for number, level in enumerate(levels)
            if level not in frame.columns
        ]
    content = pa.table([cells for _, cells in pairs], [title for title, _ in pairs])
    table = _table(name, content.schema, len(frame), in_memory(content), folder)
    return replace(table, index=_first_named(levels))


def _arrow_column(values: Any) -> pa.Array:
    """Words among numbers, numbers beyond 64 bits and the bins of `pandas.cut` become text."""
    try:
        cells = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        cells = None
    if cells is None or "pandas.interval" in str(cells.type):
        text = [str(value) for value in values]
        return pa.array(text, pa.string(), mask=np.asarray(values.isna()))
    return cells


def _index_name(name: object, level: int) -> str:
    return f"__index_level_{level}__" if name is None else str(name)


def _first_named(levels: list[str]) -> str | None:
    return next((clean_name(name) for name in levels if not name.startswith("__index_")), None)


def _table(name: str, schema: pa.Schema, count: int, batches: Batches, folder: Path) -> Table:
    of_pandas = schema.pandas_metadata or {}
    levels = list(of_pandas.get("index_columns", []))
    # Of an index that is a range, pandas stores only the ends.
    if levels and isinstance(stored := levels[0], dict):
        index = np.arange(stored["start"], stored["stop"], stored["step"])
        is_plain = stored["name"] is None and (stored["start"], stored["step"]) == (0, 1)
        levels = [] if is_plain or len(index) != count else [_index_name(stored["name"], 0)]
        if levels and levels[0] not in schema.names:
            batches = _with_last_column(batches, len(schema), index)
            schema = schema.append(pa.field(levels[0], pa.int64()))
    while any(map(_is_record, schema.types)):
        schema, batches = _flattened(schema, batches)
    names, notes = distinct_names(name, schema.names)
    types = dict(zip(names, map(_plain_type, schema.types), strict=True))
    coded = {clean_name(each.name) for each in schema if pa.types.is_dictionary(each.type)}
    columns = of_pandas.get("columns", [])
    coded |= {clean_name(c["field_name"]) for c in columns if c["pandas_type"] == "categorical"}
    described = json.loads((schema.metadata or {}).get(b"huggingface", b"{}"))
    features = described.get("info", {}).get("features", {})
    return Table(
        *(name, types, count, batches, folder, _first_named(levels)),
        coded=frozenset(
            column for column in types if column in coded and is_numeric(types[column])
        ),
        class_names={n: each["names"] for n, each in features.items() if "names" in each},
        notes=notes,
    )


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """Arrow's functions take few of the special encodings."""
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    return pa.string() if kind == pa.string_view() else kind


def _is_record(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and not is_encoded_image(kind)


def _flattened(schema: pa.Schema, batches: Batches) -> tuple[pa.Schema, Batches]:
    """Each field of a column of records becomes a column, such as `address.city`."""
    fields = [each.flatten() if _is_record(each.type) else [each] for each in schema]
    origins = [(outer, inner) for outer, own in enumerate(fields) for inner in range(len(own))]

    def flat(positions: list[int]) -> Iterator[pa.RecordBatch]:
        stored = sorted({origins[n][0] for n in positions})
        for batch in batches(stored):
            cells = {
                outer: column.flatten() if _is_record(column.type) else [column]
                for outer, column in zip(stored, batch.columns, strict=True)
            }
            columns = [cells[outer][inner] for outer, inner in map(origins.__getitem__, positions)]
            yield pa.record_batch(columns, list(map(str, positions)))

    return pa.schema([each for own in fields for each in own], schema.metadata), flat


def _with_last_column(batches: Batches, position: int, values: np.ndarray) -> Batches:
    def extended(positions: list[int]) -> Iterator[pa.RecordBatch]:
        start, stored = 0, [each for each in positions if each != position]
        for batch in batches(stored or [0]):
            cells = dict(zip(stored, batch.columns, strict=False))
            cells[position] = pa.array(values[start : start + len(batch)])
            start += len(batch)
            yield pa.record_batch([cells[n] for n in positions], list(map(str, positions)))

    return extended
