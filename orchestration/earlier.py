"""What a stored sweep hands on, when it is resumed or when a new sweep follows from it."""

from typing import NamedTuple

from pydantic import BaseModel, TypeAdapter, ValidationError

from orchestration import migrations
from results.storage import layout
from results.storage.manifest import Manifest
from results.storage.store import Store
from training.data.schema import Schema


class KeptHint(NamedTuple):
    """A hint as a sweep stores it, with what is needed to find its sample in other data."""

    sample: int
    """Its position among the training samples."""
    id: str | None
    label: str
    digest: str | None = None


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
    stored = manifest.conditions[number].data_schema
    return Schema(**stored) if stored else migrations.schema_of(store, manifest, number)


def stored_hints(store: Store, manifest: Manifest) -> list[list[KeptHint]]:
    try:
        hints = HINTS_FILE.validate_json(store.read(layout.HINTS))
    except (FileNotFoundError, ValidationError):
        hints = HINTS_FILE.validate_python(migrations.hints_in_predictions(store, manifest))
    return hints + [[] for _ in manifest.conditions[len(hints) :]]
