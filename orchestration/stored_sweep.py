"""Opens a stored sweep for the commands that build on its trials. It changes nothing there."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from orchestration.inputs.growth import with_stored_numbers
from orchestration.inputs.held_out import InMemory
from results.storage import layout
from results.storage.manifest import IN_MEMORY, Manifest
from results.storage.store import Store
from results.tables.parquet import Row, Tables
from results.tables.ranking import candidates
from search_spaces.defaults import Defaults
from search_spaces.documents import Document, parse_yaml
from search_spaces.loading import load_sweep
from search_spaces.sweep import Sweep
from training.core.errors import InputError, listing


@dataclass(frozen=True)
class StoredSweep:
    store: Store

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.read(self.store)

    @cached_property
    def trials(self) -> list[Row]:
        Manifest.read(self.store)  # So that a folder that is no sweep is called that.
        return Tables(self.store).read("trials").to_pylist()

    def document(self) -> Document:
        """A new copy of its sweep file."""
        file = layout.SWEEP_FILE
        return parse_yaml(self.store.read(file).decode(), self.store.path(file))

    def sweep(self, overrides: Mapping[str, Any]) -> Sweep:
        sweep = load_sweep(self.document(), overrides, Defaults(**self.manifest.defaults))
        return with_stored_numbers(replace(sweep, name=self.manifest.name), self.manifest)

    def trial(self, number: int) -> Row:
        if row := next((row for row in self.trials if row["trial"] == number), None):
            return row
        known = listing((row["trial"] for row in self.trials), 10) or "none"
        raise InputError(f"{self.store.location} has no finished trial {number}. It has: {known}.")

    def leaderboards(self, conditions: Iterable[int]) -> list[list[Row]]:
        """The usable trials of each of these conditions that has any, best first."""
        boards = (candidates(r for r in self.trials if r["condition"] == n) for n in conditions)
        if found := list(filter(None, boards)):
            return found
        location = self.store.location
        raise InputError(f"{location} has no usable trial. `consweep show {location}` says why.")

    def implementation_of(self, row: Row) -> str:
        return self._methods[row["method"]].get("method") or row["method"]

    @cached_property
    def _methods(self) -> Document:
        return self.document()["methods"]


def settings_of(row: Row) -> dict[str, Any]:
    return json.loads(row["settings"])


def check_data_is_at_hand(sweep: Sweep, given: InMemory) -> None:
    for data in (condition.data for condition in sweep.conditions):
        for name, paths, own in (("data", data.path, given.data), ("test", data.test, given.test)):
            if own is None and IN_MEMORY in paths:
                raise InputError(f"The sweep got its {name} in Python. Give it again, as `{name}`.")
