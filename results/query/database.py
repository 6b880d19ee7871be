"""SQL over the tables of one or more sweeps."""

import os
import re
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING

import duckdb
import pyarrow as pa

from results.storage.manifest import Manifest
from results.storage.store import OutputError, Store
from results.tables.differences import SCHEMA, differences_table
from results.tables.parquet import Tables
from results.tables.schemas import KEYS

if TYPE_CHECKING:
    from pyarrow.dataset import Dataset

MAX_ERROR_LINES = 3
TABLES = (*KEYS, "differences")


class Database:
    """Each table is a view that unites the sweeps by column name, after a column `sweep`."""

    def __init__(self, sweeps: Iterable[str | os.PathLike[str]]) -> None:
        self._sweeps: dict[str, Store] = {}
        opened = set()
        for out in sweeps:
            store = Store(out)
            Manifest.read(store)
            if store.location not in opened:  # Named twice, its rows would count twice.
                opened.add(store.location)
                self._sweeps[os.fspath(out).rstrip("/")] = store
        if not self._sweeps:
            raise OutputError("Name at least one sweep to query.")
        self.connection = duckdb.connect(config={"autoinstall_known_extensions": False})
        # Or a mistyped table could name a Python variable.
        self.connection.execute("SET python_enable_replacements = false")
        self.connection.execute("SET enable_progress_bar = false")
        self.connection.execute("CREATE SCHEMA parts")  # Out of the sight of SHOW TABLES.

    def columns(self) -> pa.Table:
        """The name and type of every column of every table."""
        for table in TABLES:
            self._attach(table, with_rows=False)
        rows = [
            {"table": table, "column": name, "type": str(kind)}
            for table in TABLES
            for view in [self.connection.view(table)]
            for name, kind in zip(view.columns, view.types, strict=True)
        ]
        return pa.Table.from_pylist(rows)

    def query(self, sql: str) -> duckdb.DuckDBPyRelation | None:
        """Return the finished result of the last statement, if it has one."""
        named = [table for table in TABLES if re.search(rf"\b{table}\b", sql, re.IGNORECASE)]
        for table in TABLES:
            self._attach(table, with_rows=table in named)
        try:
            result = self.connection.sql(sql)
            if result is None:
                return None
            # A mistake in the last row must show before the first is printed.
            result.to_table("parts.answer")
        except duckdb.Error as error:
            raise OutputError(self._explained(error, named)) from None
        return self.connection.table("parts.answer")

    def _attach(self, table: str, *, with_rows: bool) -> None:
        selects = []
        self.connection.execute("USE parts")
        for number, (sweep, store) in enumerate(self._sweeps.items()):
            rows = _rows_of(store, table, with_rows)
            self.connection.from_arrow(rows).create_view(f"{table}_{number}")
            selects.append(f"SELECT {_literal(sweep)} AS sweep, * FROM parts.{table}_{number}")
        self.connection.execute("USE main")
        self.connection.execute(f"CREATE VIEW {table} AS {' UNION ALL BY NAME '.join(selects)}")

    def _explained(self, error: duckdb.Error, named: list[str]) -> str:
        lines = [line for line in str(error).splitlines() if line.strip() and "Did you" not in line]
        lines = [line[:300] for line in lines if not line.startswith("Candidate bindings")]
        lists = {f"Columns of {table}": self.connection.view(table).columns for table in named}
        if isinstance(error, duckdb.CatalogException) or not named:
            lists = {"Tables": list(TABLES), **lists}
        hints = (
            textwrap.fill(f"{title}: {', '.join(names)}", 100, subsequent_indent="  ")
            for title, names in lists.items()
        )
        return "\n".join([*lines[:MAX_ERROR_LINES], *hints])


def _rows_of(store: Store, table: str, with_rows: bool) -> "Dataset | pa.Table":
    if table == "differences":
        return differences_table(store) if with_rows else SCHEMA.empty_table()
    return Tables(store).scan(table) if with_rows else Tables(store).schema(table).empty_table()


def _literal(text: str) -> str:
    """Quote text as an SQL literal, because a view cannot take a parameter."""
    return str(duckdb.ConstantExpression(text))
