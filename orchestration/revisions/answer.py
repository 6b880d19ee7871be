"""One condition's answer, with all that changes together with it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from zipfile import BadZipFile

import pyarrow as pa
import pyarrow.compute as pc

from results.storage import layout
from results.storage.manifest import Manifest, Revision
from results.storage.store import Store
from results.tables.parquet import Row, Tables, from_columns
from results.tables.schemas import ANSWER_TABLES, table_schemas
from training.answer.stored_leaves import StoredLeaves
from training.core.errors import InputError


@dataclass(frozen=True)
class Answer:
    model: bytes
    """The content of the model's file."""

    tables: dict[str, pa.Table]
    """Its rows of the final tables."""

    leaves: StoredLeaves | None = None
    revision: Revision = field(default_factory=Revision)
    contents: pa.Table | None = None
    """Its rows of that table, if they have changed. No edit changes them."""

    @classmethod
    def read(cls, store: Store, manifest: Manifest, number: int) -> "Answer":
        tables = {name: rows_of(store, name, number) for name in ANSWER_TABLES}
        if not len(tables["predictions"]) or not store.exists(layout.model_file(number)):
            raise InputError(f"{store.location} has no answer yet. The same `run` resumes it.")
        model, revision = (
            store.read(layout.model_file(number)),
            manifest.conditions[number].revision,
        )
        return cls(model, tables, stored_leaves(store, number), revision)

    @property
    def trained(self) -> pa.Table:
        """The predictions for the training samples."""
        return self.tables["predictions"].filter(pc.field("split") == "train")

    @property
    def telling_columns(self) -> list[str]:
        """Those that set some cluster apart most come first."""
        rows = sorted(self.tables["features"].to_pylist(), key=lambda row: -abs(row["difference"]))
        names = (row["feature"] for row in rows)
        return list(
            dict.fromkeys(each for name in names for each in (name, name.partition("=")[0]))
        )


def rows_of(store: Store, table: str, condition: int) -> pa.Table:
    """With any column that the stored table lacks."""
    parts = [
        Tables(store).of_condition(table, condition),
        table_schemas({}, {}, ())[table].empty_table(),
    ]
    return pa.concat_tables(parts, promote_options="permissive")


def rows_like(table: pa.Table, rows: list[Row], shared: pa.Table) -> pa.Table:
    """With the columns of `table`. `shared` is any table of the condition that has a row."""
    own = _shared_columns(shared)
    return pa.Table.from_pylist([row | own for row in rows], table.schema)


def columns_like(table: pa.Table, columns: Mapping[str, Any], shared: pa.Table) -> pa.Table:
    return from_columns(table.schema, columns, _shared_columns(shared))


def _shared_columns(table: pa.Table) -> Row:
    first = table.slice(0, 1).to_pylist()[0]
    return {key: first[key] for key in first if key == "condition" or key.startswith("grid_")}


def stored_leaves(store: Store, condition: int) -> StoredLeaves | None:
    try:
        return StoredLeaves.from_bytes(store.read(layout.leaves_file(condition)))
    except (FileNotFoundError, EOFError, BadZipFile, KeyError):
        return None


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    for name, values in columns.items():
        own = table.schema.field(name)
        table = table.set_column(
            table.schema.get_field_index(name), own, pa.array(values, own.type)
        )
    return table
