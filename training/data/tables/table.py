"""A table that can be read in chunks, whichever format it came in."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from training.core.errors import InputError, listing, near_miss
from training.data.limits import check_columns
from training.data.names import clean_name

Batches = Callable[[list[int]], Iterator[pa.RecordBatch]]
"""Takes the positions of the columns to read."""


def distinct_names(table: str, names: Sequence[object]) -> tuple[list[str], list[str]]:
    """A name that recurs gets a number, as in pandas. Also return a note on that, if any does."""
    given = [clean_name(name) or f"column{position}" for position, name in enumerate(names)]
    taken, distinct = set(given), dict[str, None]()
    for name in given:
        numbered = (f"{name}.{number}" for number in range(1, len(given) + 1))
        distinct[next(n for n in numbered if n not in taken) if name in distinct else name] = None
        taken.add(next(reversed(distinct)))
    renamed = [new for new, old in zip(distinct, given, strict=True) if new != old]
    note = f"{table}: names recur, so the later columns are called {listing(renamed, 5)}."
    return list(distinct), [note] if renamed else []


@dataclass(frozen=True)
class Table:
    name: str
    types: dict[str, pa.DataType]
    """By column. What `batches` gives is cast to these."""
    count: int
    batches: Batches
    folder: Path = Path()
    """What paths in the table are relative to."""
    index: str | None = None
    """The column that was a DataFrame's named index."""
    coded: frozenset[str] = frozenset()
    """The columns of numbers that the file declares to be categories."""
    shared_keys: frozenset[str] = frozenset()
    """The columns whose all-different values another view holds too."""
    class_names: dict[str, list[str]] = field(default_factory=dict)
    """What the Hugging Face layout keeps for a column of class numbers."""
    notes: list[str] = field(default_factory=list)
    decimal: str | None = "point"
    """The decimal mark that most of it has, or None if it does not show."""
    shows_decimal: bool = False
    """If not, `decimal` is only the usual one of its format."""
    is_decimal_given: bool = False
    skipped: dict[int, str] = field(default_factory=dict)
    """The rows that are no samples, and why."""
    rows: np.ndarray | None = None
    """Each row's position in the file, if these are only some of them."""

    def __post_init__(self) -> None:
        check_columns(self.name, len(self.types))
        if not self.count:
            raise InputError(f"{self.name} has no rows.")

    @cached_property
    def columns(self) -> list[str]:
        return list(self.types)

    @cached_property
    def named_columns(self) -> set[str]:
        return {name for name in self.columns if not self.is_saved_index(name)}

    @property
    def has_names(self) -> bool:
        """Not if its columns are only numbered, by pandas or for want of a header."""
        return not all(name.removeprefix("column").isdigit() for name in self.named_columns) or (
            self.named_columns.isdisjoint(("0", "column0"))
        )

    def is_saved_index(self, name: str) -> bool:
        """Whether the column is the unnamed index that pandas and R write."""
        is_beside_names = len(self.types) > 1 and "column1" not in self.types
        is_first = name == self.columns[0] and name in ("column0", "index") and is_beside_names
        return is_first or name.startswith(("__index_level_", "Unnamed: 0"))

    def row_name(self, row: int) -> str:
        return f"data row {(row if self.rows is None else self.rows[row]) + 1:,}"

    def no_such_column(self, name: str, key: str) -> InputError:
        return InputError(
            f"{key}: {self.name} has no column '{name}'.{near_miss(name, self.columns)} "
            f"Its columns: {listing(self.columns)}."
        )

    def chunks(self, rows: int, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Yield exactly `rows` rows at a time, and then the rest."""
        held, count = list[pa.RecordBatch](), 0
        for batch in self.typed_batches(self.columns if columns is None else columns):
            held.append(batch)
            count += len(batch)
            while count >= rows:
                joined = pa.Table.from_batches(held)
                yield joined.slice(0, rows)
                held, count = joined.slice(rows).to_batches(), count - rows
        if count:
            yield pa.Table.from_batches(held)

    def typed_batches(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        positions = {name: position for position, name in enumerate(self.columns)}
        schema = pa.schema([(name, self.types[name]) for name in names])
        for batch in self.batches([positions[name] for name in names]):
            named = batch.rename_columns(list(names))
            yield named if named.schema.equals(schema) else named.cast(schema)

    def head(self, rows: int, columns: Sequence[str] | None = None) -> pa.Table:
        return next(self.chunks(rows, columns))

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        return pa.table({}) if columns == [] else self.head(self.count, columns)

    def column(self, name: str) -> pa.ChunkedArray:
        return self.read([name])[0]

    def take(self, rows: np.ndarray) -> "Table":
        """Rows in rising order are picked as they are read. Any others are held in memory."""
        if not (np.diff(rows) > 0).all():
            batches = in_memory(self.read().take(rows))
        elif len(rows) < self.count:
            batches = _filtered(self.batches, np.bincount(rows, minlength=self.count) > 0)
        else:
            batches = self.batches
        own = rows if self.rows is None else self.rows[rows]
        return replace(self, count=len(rows), batches=batches, skipped={}, rows=own)

    def followed_by(self, others: Sequence["Table"]) -> "Table":
        tables = [self, *others]
        name = listing((table.name for table in tables), 3)
        marks = {table.decimal for table in tables if table.shows_decimal}
        names = [name for name in self.columns if all(name in table.types for table in others)]
        if len(marks) > 1 or any(table.named_columns != self.named_columns for table in others):
            raise InputError(f"{name} cannot be joined: their columns or decimal marks differ.")

        def batches(positions: list[int]) -> Iterator[pa.RecordBatch]:
            for table in tables:
                yield from table.typed_batches([names[n] for n in positions])

        starts = np.cumsum([0, *(table.count for table in tables)]).tolist()
        pairs = zip(starts, tables, strict=False)
        return replace(
            self,
            name=name,
            types={n: _common_type([table.types[n] for table in tables]) for n in names},
            count=starts[-1],
            batches=batches,
            notes=[note for table in tables for note in table.notes],
            decimal=next(iter(marks), self.decimal),
            shows_decimal=bool(marks),
            skipped={start + row: why for start, t in pairs for row, why in t.skipped.items()},
            rows=None,
        )


def in_memory(content: pa.Table) -> Batches:
    return lambda positions: iter(content.select(positions).to_batches())


def _filtered(batches: Batches, is_kept: np.ndarray) -> Batches:
    def kept(positions: list[int]) -> Iterator[pa.RecordBatch]:
        start = 0
        for batch in batches(positions):
            yield batch.filter(is_kept[start : start + len(batch)])
            start += len(batch)

    return kept


def _common_type(types: list[pa.DataType]) -> pa.DataType:
    schemas = [pa.schema({"column": kind}) for kind in types]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowTypeError:
        return pa.string()
