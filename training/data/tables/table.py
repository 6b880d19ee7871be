"""A table that can be read in chunks, whichever format it came in."""

import json
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import feather

from training.data.limits import check_columns
from training.data.readers.files import reading
from training.errors import InputError, listing, near_miss

BATCH_ROWS = 2048


def clean_name(name: object) -> str:
    """One name has one spelling, whether it was typed on a Mac or with a stray space."""
    return unicodedata.normalize("NFC", str(name)).strip()


def distinct_names(table: str, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """A name that recurs gets a number, as in pandas. Also return a note on that, if any does."""
    taken, distinct = set(names), dict[str, None]()
    for name in names:
        numbered = (f"{name}.{number}" for number in range(1, len(names) + 1))
        distinct[next(n for n in numbered if n not in taken) if name in distinct else name] = None
        taken.add(next(reversed(distinct)))
    renamed = [new for new, old in zip(distinct, names, strict=True) if new != old]
    note = f"{table}: names recur, so the later columns are called {listing(renamed, 5)}."
    return list(distinct), [note] if renamed else []


@dataclass(frozen=True)
class Table:
    name: str
    schema: pa.Schema
    batches: Callable[[list[int]], Iterator[pa.RecordBatch]]
    """Takes the positions of the columns to read."""

    folder: Path = Path()
    """What paths in the table are relative to."""

    index: str | None = None
    """The column that was a DataFrame's named index."""

    notes: list[str] = field(default_factory=list)
    decimal: str | None = "point"
    """The decimal mark that most of it has, or None if it does not show."""

    shows_decimal: bool = False
    """If not, `decimal` is only the usual one of its format."""

    is_decimal_given: bool = False
    decimal_comma: bool = False
    """The first rules' guess, in place of `decimal`."""

    is_in_memory: bool = False

    def __post_init__(self) -> None:
        check_columns(self.name, len(self.schema))
        if twice := [name for name, count in Counter(self.columns).items() if count > 1]:
            raise InputError(f"{self.name} has several columns called '{twice[0]}'. Rename one.")

    @property
    def columns(self) -> list[str]:
        return [clean_name(name) for name in self.schema.names]

    def no_such_column(self, name: str, key: str) -> InputError:
        return InputError(
            f"{key}: {self.name} has no column '{name}'.{near_miss(name, self.columns)} "
            f"Its columns: {listing(self.columns)}."
        )

    def class_names(self, column: str) -> list[str] | None:
        """The names that the Hugging Face layout keeps for a column of class numbers."""
        described = json.loads((self.schema.metadata or {}).get(b"huggingface", b"{}"))
        return described.get("info", {}).get("features", {}).get(column, {}).get("names")

    def chunks(self, rows: int, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Yield exactly `rows` rows at a time, and then the rest."""
        positions = {name: position for position, name in enumerate(self.columns)}
        names = list(positions if columns is None else columns)
        held: list[pa.RecordBatch] = []
        count = 0
        for batch in self.batches([positions[name] for name in names]):
            held.append(batch.rename_columns(names))
            count += len(batch)
            while count >= rows:
                joined = pa.Table.from_batches(held)
                yield joined.slice(0, rows)
                held, count = joined.slice(rows).to_batches(), count - rows
        if count:
            yield pa.Table.from_batches(held)

    def head(self, rows: int) -> pa.Table:
        return self._first(self.chunks(rows))

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        return self._first(self.chunks(2**62, columns))

    def in_memory(self) -> "Table":
        return replace(self, batches=_batches_in_memory(self.read()), is_in_memory=True)

    def reordered(self, order: np.ndarray) -> "Table":
        return replace(self, batches=_batches_in_memory(self.read().take(order)))

    def followed_by(self, others: Sequence["Table"]) -> "Table":
        name = " + ".join(table.name for table in (self, *others))
        for other in others:
            if (set(other.columns), other.decimal_comma) != (set(self.columns), self.decimal_comma):
                raise InputError(f"{name} cannot be joined: their columns or decimal marks differ.")
        with reading(name, "one table"):
            parts = [table.read(self.columns) for table in (self, *others)]
            content = pa.concat_tables(parts, promote_options="permissive")
        marks = {table.decimal for table in (self, *others)} - {None}
        if len(marks) > 1:
            raise InputError(f"{name} cannot be joined: their decimal marks differ.")
        joined = replace(self, name=name, decimal=next(iter(marks), None))
        return replace(joined, schema=content.schema, batches=_batches_in_memory(content))

    def _first(self, chunks: Iterator[pa.Table]) -> pa.Table:
        for chunk in chunks:
            return chunk
        raise InputError(f"{self.name} has no rows.")


def parquet_table(paths: Sequence[Path]) -> Table:
    """Read one file, or several shards with the same columns one after another."""
    schemas = []
    for path in paths:
        with reading(path, "Parquet"):
            schemas.append(pq.read_schema(path))
        if not schemas[-1].equals(schemas[0]):
            raise InputError(f"{path} and {paths[0]} look like shards, but their columns differ.")
    schema = schemas[0]

    def batches(positions: list[int]) -> Iterator[pa.RecordBatch]:
        names = [schema.field(position).name for position in positions]
        for path in paths:
            with (
                reading(path, "Parquet"),
                pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file,
            ):
                for batch in file.iter_batches(BATCH_ROWS // 8, columns=names):
                    yield batch.select(names)

    name = paths[0].name if len(paths) == 1 else paths[0].parent.name
    return Table(name, schema, batches, folder=paths[0].parent, index=_named_index(schema))


def feather_table(path: Path) -> Table:
    with reading(path, "Feather"):
        return frame_table(path.name, feather.read_table(path), folder=path.parent)


def frame_table(name: str, frame: Any, folder: Path = Path()) -> Table:
    """Wrap a pandas DataFrame, or anything else that Arrow can take as a table."""
    notes: list[str] = []
    with reading(name, "a table"):
        if hasattr(frame, "select_dtypes"):
            check_columns(name, frame.shape[1])
            names, notes = distinct_names(name, list(map(clean_name, frame.columns)))
            frame = frame.set_axis(names, axis=1)
            texts = {column: "string" for column in frame if _needs_to_be_text(frame[column])}
            is_named = frame.index.name is not None
            content = pa.Table.from_pandas(frame.astype(texts), preserve_index=is_named or None)
        else:
            content = pa.table(frame)
    schema = content.schema
    return Table(name, schema, _batches_in_memory(content), folder, _named_index(schema), notes)


def _needs_to_be_text(column: Any) -> bool:
    """Words among numbers, or the bins that `pandas.cut` makes."""
    from pandas.api.types import infer_dtype

    if column.ndim > 1:
        return False
    kind = infer_dtype(getattr(column.dtype, "categories", column))
    has_words = kind.startswith("mixed") and any(isinstance(value, str) for value in column)
    return has_words or kind == "interval"


def _named_index(schema: pa.Schema) -> str | None:
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    named = [name for name in index if isinstance(name, str) and not name.startswith("__")]
    return clean_name(named[0]) if named else None


def _batches_in_memory(content: pa.Table) -> Callable[[list[int]], Iterator[pa.RecordBatch]]:
    return lambda positions: iter(content.select(positions).to_batches())
