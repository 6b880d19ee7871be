"""A sweep's tables: each is a folder of Parquet files with one schema."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from results.storage import layout
from results.storage.store import OutputError, Store
from results.tables.schemas import KEYS, OPTIONAL, table_schemas

if TYPE_CHECKING:
    from pyarrow.dataset import Dataset, Expression

MERGED = "all.parquet"

Row = dict[str, Any]


class Tables:
    """While a sweep runs each trial has its own file; `merge` joins them at the end."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._schemas: dict[str, pa.Schema] = {}

    def create(self, schemas: Mapping[str, pa.Schema]) -> None:
        """Start each missing table with an empty file, so that it can be read from now on.

        One that is there gains the columns that an earlier release lacked, or that the sweep's
        new methods and searches need.
        """
        for table, schema in schemas.items():
            if not self._store.exists(f"{table}/{MERGED}"):
                self._write(table, MERGED, schema.empty_table())
            elif table != "assignments" and _is_wider(schema, self._stored_schema(table)):
                self.merge(table)  # A trial's own file would keep the old columns.
                parts = [schema.empty_table(), self._read(table, MERGED)]
                self._write(table, MERGED, pa.concat_tables(parts, promote_options="permissive"))

    def schema(self, table: str) -> pa.Schema:
        if table not in self._schemas:
            self._schemas[table] = self._stored_schema(table)
        return self._schemas[table]

    def from_rows(self, table: str, rows: Sequence[Row]) -> pa.Table:
        return pa.Table.from_pylist(rows, schema=self.schema(table))

    def from_columns(self, table: str, columns: Mapping[str, Any], shared: Row) -> pa.Table:
        return from_columns(self.schema(table), columns, shared)

    def write_trial(self, table: str, trial: int, rows: pa.Table) -> None:
        """Set all of one trial's rows. Writing them again replaces them, so none is doubled."""
        self._write(table, trial_file(trial), rows)

    def replace(self, table: str, parts: Sequence[pa.Table]) -> None:
        """Set the whole of a table that has no files per trial."""
        self._store.write(*self.whole_file(table, parts))

    def whole_file(self, table: str, parts: Sequence[pa.Table]) -> tuple[str, bytes]:
        """The name and the content of the file that `replace` would write."""
        empty = self.schema(table).empty_table()
        rows = pa.concat_tables([empty, *parts], promote_options="permissive")
        return f"{table}/{MERGED}", as_parquet(rows)

    def read_trial(self, table: str, trial: int) -> pa.Table:
        """Read one trial's rows from a table that is never merged."""
        return self._read(table, trial_file(trial))

    def read(self, table: str, trials: Sequence[int] | None = None) -> pa.Table:
        """With `trials`, only their rows."""
        if self._lacks(table):
            return self.schema(table).empty_table()
        parts = []
        for file in self._trial_files(table) if trials is None else map(trial_file, trials):
            with contextlib.suppress(FileNotFoundError):
                parts.append(self._read(table, file))
        # Last, because by now it holds any file that the driver has merged away.
        merged = self._read(table, MERGED)
        if trials is not None:
            merged = merged.filter(np.isin(merged["trial"].to_numpy(), trials))
        return _latest_rows(pa.concat_tables([merged, *parts]), KEYS[table]) if parts else merged

    def of_condition(self, table: str, condition: int) -> pa.Table:
        rows = self.read(table)
        return rows.filter(rows["condition"].to_numpy() == condition)

    def scan(self, table: str) -> "Dataset | pa.Table":
        """For a query. `assignments` can be larger than memory, so it is read only as needed."""
        if table != "assignments":
            return self.read(table)
        from pyarrow.dataset import dataset

        files = [self._store.path(f"{table}/{file}") for file in self._trial_files(table)]
        return dataset(files, self.schema(table), "parquet", self._store.filesystem)

    def merge(self, table: str) -> None:
        """Join a table's files into one. If this is cut short, `read` is still right."""
        trial_files = self._trial_files(table)
        if trial_files:
            self._write(table, MERGED, self.read(table))
        for file in trial_files:
            self._store.delete(f"{table}/{file}")

    def keep_trials(self, table: str, condition: "Expression") -> None:
        """Delete the rows of a merged table that do not meet the condition."""
        self.merge(table)
        self._write(table, MERGED, self.read(table).filter(condition))

    def _trial_files(self, table: str) -> list[str]:
        names = self._store.names(table)
        return [name for name in names if layout.trial_of(f"{table}/{name}") is not None]

    def _stored_schema(self, table: str) -> pa.Schema:
        if not self._lacks(table):
            return self._open(table, MERGED).schema_arrow
        grid = [field for field in self.schema("ensemble") if field.name.startswith("grid_")]
        condition, *own = table_schemas({}, {}, ())[table]
        return pa.schema([condition, *grid, *own])

    def _lacks(self, table: str) -> bool:
        if self._store.exists(f"{table}/{MERGED}"):
            return False
        if table not in OPTIONAL:
            raise OutputError(
                f"The table {self._store.path(table)} is missing. The same `run` or `submit` "
                "rebuilds what it can."
            )
        return True

    def _read(self, table: str, file: str) -> pa.Table:
        return self._open(table, file).read()

    def _open(self, table: str, file: str) -> pq.ParquetFile:
        name = f"{table}/{file}"
        try:
            return pq.ParquetFile(pa.BufferReader(self._store.read(name)))
        except pa.ArrowInvalid as error:
            raise self._store.damaged(name, error) from error

    def _write(self, table: str, file: str, rows: pa.Table) -> None:
        self._store.write(f"{table}/{file}", as_parquet(rows))


def from_columns(schema: pa.Schema, columns: Mapping[str, Any], shared: Row) -> pa.Table:
    """Build rows from whole columns. `shared` holds the values that all of them have."""
    length = len(next(iter(columns.values())))
    arrays = [
        pa.array(columns[field.name], field.type)
        if columns.get(field.name) is not None
        else pa.repeat(pa.scalar(shared.get(field.name), field.type), length)
        for field in schema
    ]
    return pa.Table.from_arrays(arrays, schema=schema)


def as_parquet(rows: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    # `row` counts upwards, so as differences it takes almost no space.
    counters = {name: "DELTA_BINARY_PACKED" for name in rows.column_names if name == "row"}
    others = [name for name in rows.column_names if name not in counters]
    pq.write_table(rows, sink, compression="zstd", use_dictionary=others, column_encoding=counters)
    return sink.getvalue().to_pybytes()


def trial_file(trial: int) -> str:
    return f"trial-{trial:06d}.parquet"


def _is_wider(schema: pa.Schema, stored: pa.Schema) -> bool:
    return not pa.unify_schemas([stored, schema], promote_options="permissive").equals(stored)


def _latest_rows(rows: pa.Table, keys: Sequence[str]) -> pa.Table:
    """Keep the last row for each key, in the order of the keys."""
    numbered = rows.select(keys).append_column("position", pa.array(np.arange(len(rows))))
    latest = numbered.group_by(keys).aggregate([("position", "max")])
    return rows.take(latest.sort_by([(key, "ascending") for key in keys])["position_max"])
