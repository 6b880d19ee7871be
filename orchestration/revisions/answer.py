"""One condition's answer, with all that changes together with it."""

from dataclasses import dataclass, field
from typing import Any
from zipfile import BadZipFile

import pyarrow as pa
import pyarrow.compute as pc

from results.storage import layout
from results.storage.manifest import Manifest, Revision
from results.storage.store import Store
from results.tables.parquet import Tables
from results.tables.schemas import ANSWER_TABLES, table_schemas
from training.answer.stored_leaves import StoredLeaves
from training.core.errors import InputError

SHOWN_OF_A_LEAF = 2
MAX_SHOWN_FOR_LEAVES = 400


@dataclass(frozen=True)
class Answer:
    model: bytes
    """The content of the model's file."""

    tables: dict[str, pa.Table]
    """Its rows of the final tables."""

    leaves: StoredLeaves | None = None
    revision: Revision = field(default_factory=Revision)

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
    def shown_rows(self) -> list[int]:
        """Whose text or picture is stored: the examples, and some for the parts of a split."""
        samples = self.tables["samples"].select(["row", "example"]).to_pandas()
        samples = samples.merge(self.trained.select(["row", "leaf"]).to_pandas())
        spare = samples.groupby("leaf").head(SHOWN_OF_A_LEAF)["row"][:MAX_SHOWN_FOR_LEAVES]
        return sorted({*samples["row"][samples["example"].notna()], *spare})


def rows_of(store: Store, table: str, condition: int) -> pa.Table:
    """With any column that the stored table lacks."""
    parts = [
        Tables(store).of_condition(table, condition),
        table_schemas({}, {}, ())[table].empty_table(),
    ]
    return pa.concat_tables(parts, promote_options="permissive")


def stored_leaves(store: Store, condition: int) -> StoredLeaves | None:
    try:
        return StoredLeaves.from_bytes(store.read(layout.leaves_file(condition)))
    except (FileNotFoundError, EOFError, BadZipFile):
        return None


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    for name, values in columns.items():
        own = table.schema.field(name)
        table = table.set_column(
            table.schema.get_field_index(name), own, pa.array(values, own.type)
        )
    return table
