"""Writes predictions for new data, a chunk at a time, as Parquet or CSV."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from results.storage.store import OutputError, Store
from training.core.atomic_files import DiskFull, atomic_write

_FORMULA = r"^\s*[=+\-@＝＋－＠]|^[\t\r\n]"  # noqa: RUF001 (spreadsheets take the wide forms too)
_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def spreadsheet_safe(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = pc.match_substring_regex(text, _FORMULA)
    is_risky = pc.and_not(is_formula, pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(is_risky, pc.binary_join_element_wise("'", text, ""), text)


def write_predictions(file: str, schema: pa.Schema, chunks: Iterable[pa.Table]) -> None:
    kind = ending_of(file)
    if kind not in (".csv", ".parquet"):
        raise OutputError(f"--out {file}: the name must end in .parquet or .csv.")
    if kind == ".csv":
        chunks, schema = map(_safe_table, chunks), _safe_table(schema.empty_table()).schema
    writer_class = pyarrow.csv.CSVWriter if kind == ".csv" else pyarrow.parquet.ParquetWriter
    with replacing(file) as partial, writer_class(partial, schema) as writer:
        for chunk in chunks:
            writer.write_table(chunk.cast(schema))


def _safe_table(table: pa.Table) -> pa.Table:
    """No name can be a formula, and no cell of any type that is written as text."""
    is_number = (
        pa.types.is_integer,
        pa.types.is_floating,
        pa.types.is_decimal,
        pa.types.is_boolean,
    )
    columns = [
        cells
        if any(test(cells.type) for test in is_number)
        else spreadsheet_safe(cells.cast(pa.string()))
        for cells in table.columns
    ]
    return pa.table(columns, spreadsheet_safe(pa.array(table.column_names)).to_pylist())


def has_columns(content: bytes, schema: pa.Schema) -> bool:
    """Whether it is a Parquet or CSV file with these columns, or the first four."""
    names = schema.names[:4]
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        return pyarrow.parquet.read_schema(pa.BufferReader(content)).names in (names, schema.names)
    headers = (",".join(f'"{name}"' for name in own) + "\n" for own in (names, schema.names))
    return content.startswith(tuple(header.encode() for header in headers))


def ending_of(file: str) -> str:
    return Path(file.partition("?")[0] if "://" in file else file).suffix.lower()


@contextlib.contextmanager
def replacing(file: str) -> Iterator[Path]:
    """Yield a path to write to. What `file` held is lost only once the new content is whole."""
    try:
        with _uploaded(Store(file)) if "://" in file else atomic_write(Path(file)) as partial:
            yield partial
    except DiskFull:
        raise
    except OSError as error:
        raise OutputError(f"Cannot write {file}: {error.strerror or error}.") from error


@contextlib.contextmanager
def _uploaded(file: Store) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="consweep-") as folder:
        yield Path(folder, "whole")
        file.upload("", Path(folder, "whole"))
