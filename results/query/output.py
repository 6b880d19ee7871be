"""Writes a query's result as CSV, JSON or Parquet."""

import base64
import json
import math
from decimal import Decimal
from typing import IO, Any

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from results.storage.prediction_file import spreadsheet_safe

BATCH_ROWS = 65_536
_NUMBERS = {
    *("boolean", "float", "double", "decimal", "tinyint", "smallint", "integer", "bigint"),
    *("hugeint", "utinyint", "usmallint", "uinteger", "ubigint"),
}


def write_csv(result: duckdb.DuckDBPyRelation, file: IO[bytes]) -> None:
    """A cell holds no list or bytes, so all but numbers become text. None can be a formula."""
    cells = (
        f"#{number}" if kind.id in _NUMBERS else f"#{number}::VARCHAR"
        for number, kind in enumerate(result.types, 1)
    )
    batches = result.project(", ".join(cells)).to_arrow_reader(BATCH_ROWS)
    names = spreadsheet_safe(pa.array(result.columns)).to_pylist()
    schema = pa.schema(zip(names, batches.schema.types, strict=True))
    with pyarrow.csv.CSVWriter(file, schema) as writer:
        for batch in batches:
            columns = [spreadsheet_safe(c) if c.type == pa.string() else c for c in batch.columns]
            writer.write_batch(pa.record_batch(columns, schema=schema))


def write_json(result: duckdb.DuckDBPyRelation, file: IO[bytes]) -> None:
    """One array, with an object on each line."""
    separator = "\n"
    file.write(b"[")
    for batch in result.to_arrow_reader(BATCH_ROWS):
        for row in batch.to_pylist():
            file.write((separator + json.dumps(_plain(row), default=str)).encode())
            separator = ",\n"
    file.write(b"\n]\n")


def write_parquet(result: duckdb.DuckDBPyRelation, file: IO[bytes]) -> None:
    batches = result.to_arrow_reader(BATCH_ROWS)
    with pyarrow.parquet.ParquetWriter(file, batches.schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_batch(batch)


WRITERS = {"csv": write_csv, "json": write_json, "parquet": write_parquet}


def _plain(value: Any) -> Any:
    """JSON has no NaN, no decimal type and no bytes."""
    match value:
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case float() if not math.isfinite(value):
            return None
        case Decimal():
            return int(value) if value == int(value) else float(value)
        case bytes():
            return base64.b64encode(value).decode()
    return value
