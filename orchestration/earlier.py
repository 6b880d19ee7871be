"""What a stored sweep hands on, when it is resumed or when a new sweep follows from it."""

import contextlib
import re
import unicodedata
from typing import Literal, NamedTuple

from pydantic import BaseModel, TypeAdapter, ValidationError

from results.storage import layout
from results.storage.manifest import Manifest
from results.storage.store import Store
from results.tables.parquet import Tables
from training.answer.model_file import header_of
from training.data.schema import Schema
from training.migrations.sweeps import hints_in


class KeptHint(NamedTuple):
    """A hint as a sweep stores it, with what is needed to find its sample in other data."""

    sample: int
    """Its position among the training samples."""
    id: str | None
    label: str
    digest: int | None = None
    name: str | None = None
    """What its label has become, by a rename or a merge."""
    role: Literal["label", "correction", "own row"] = "label"
    """A hint that a split has left in the other part holds only for its own row."""

    @property
    def meaning(self) -> str:
        return self.name or self.label


def spelling_key(name: str) -> str:
    """Names that differ only in case, or as 1 and 1.0 do, are one name."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", unicodedata.normalize("NFKC", name).casefold())


HINTS_FILE = TypeAdapter(list[list[KeptHint]])
"""One list for each condition."""


class Earlier(BaseModel):
    """One condition of a stored sweep. `retrain` and `ablate` put it under `data.earlier`."""

    data_schema: Schema
    fingerprint: str
    validation: str | None = None
    """The fingerprint of the data that chose its winner."""
    hints: list[KeptHint] = []

    @classmethod
    def read(cls, store: Store, manifest: Manifest, number: int) -> "Earlier":
        validation = manifest.identity.get("the validation data")
        return cls(
            data_schema=stored_schema(store, manifest, number),
            fingerprint=manifest.identity["the data"][number],
            validation=validation[number] if validation else None,
            hints=stored_hints(store, manifest)[number],
        )


def stored_schema(store: Store, manifest: Manifest, number: int) -> Schema:
    """Where the manifest lacks the columns, the model has them. Without one they are inferred."""
    schema = Schema(**manifest.conditions[number].data_schema)
    if schema.views is None:
        with contextlib.suppress(FileNotFoundError, KeyError, ValueError):
            described = header_of(store.read(layout.model_file(number)), "the model")
            return Schema.model_validate(described["data_schema"])
    return schema


def stored_hints(store: Store, manifest: Manifest) -> list[list[KeptHint]]:
    """Without their file, they are taken from the predictions."""
    try:
        hints = HINTS_FILE.validate_json(store.read(layout.HINTS))
    except (FileNotFoundError, ValidationError):
        hints = HINTS_FILE.validate_python(
            hints_in(Tables(store).of_condition("predictions", number)) if info.hints else []
            for number, info in enumerate(manifest.conditions)
        )
    return hints + [[] for _ in manifest.conditions[len(hints) :]]
