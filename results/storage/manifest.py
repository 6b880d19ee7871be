"""What a stored sweep says about itself."""

import json
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from results.storage import layout
from results.storage.store import OutputError, Store
from training.migrations.manifests import upgraded_manifest

FORMAT_VERSION = 3
IN_MEMORY = "(given in Python)"
"""Stands for a path."""

Direction = Literal["minimize", "maximize"]
State = Literal["unfinished", "finished", "failed"]


class TaskInfo(BaseModel):
    """What the tables and the report need to know of a task. `Task` has the meaning of each."""

    name: str = "cluster"
    noun: str = "cluster"
    plural: str = "clusters"
    column: str = "cluster"
    product: str = "classifier"
    class_score: str = "recall"
    trains_on_labels: bool = False
    has_assignments: bool = True


class Revision(BaseModel):
    """What the user has done to a condition's answer. Its hints are in their own file."""

    log: list[str] = []
    """What each edit, and each run with new hints, has changed."""

    names: dict[int, str] = {}
    """By cluster, those that were given by an edit."""

    former_names: dict[str, str] = {}
    """What a name in lower case has since become."""

    edited: list[int] = []
    """The clusters that were merged or split. They keep their rows when more trials vote."""

    clusters: int = 0
    """One more than the highest number that a cluster has had."""

    trials: str | None = None
    """The fingerprint of the trials that it was made from."""

    level_moves: int = 0
    """So many of the last entries of the log only took another level of the tree."""

    def after(self, entry: str) -> "Revision":
        return self.model_copy(update={"log": [*self.log, entry], "level_moves": 0})


class ConditionInfo(BaseModel):
    """What is fixed for one cell of the grid."""

    grid: dict[str, Any]
    objective: str
    further_objectives: dict[str, Direction] = {}
    """The columns of `trials` that are searched for beside `objective`."""

    labels_choose: bool = False
    """Whether the objective is a score against the labels of a validation split."""

    hints: int = 0
    """For how many rows the user has given a label."""

    revision: Revision = Revision()

    is_calibrated: bool = False
    """Whether the objective estimates the accuracy."""

    ensemble_note: str = ""
    task: TaskInfo = TaskInfo()
    clusters: int
    samples: int
    repeats: int = 0
    has_spread: bool = False
    """Whether its trials differ only in their seeds, and all count as the winner's repeats."""

    data_kind: str | None = None
    source: str = ""
    """The names of the data's files, without their folders."""

    data: list[str]
    """How the data was read, in sentences."""

    data_schema: dict[str, Any]
    """How the data is read, as the fields of a Schema."""
    updates: list[str] = []
    """What each `update` that led to this sweep has added. Its trials never saw those rows."""

    cautions: list[str] = []
    """What in the held-out data makes its scores mislead."""


class Change(BaseModel):
    """One way in which a sweep was changed as it was resumed."""

    after_trials: int
    text: str

    def __str__(self) -> str:
        return f"After {self.after_trials:,} trial(s): {self.text}"


class Manifest(BaseModel):
    """manifest.json: a sweep's format, identity and conditions."""

    format_version: int = FORMAT_VERSION
    name: str
    versions: dict[str, str]
    identity: dict[str, Any]
    """What makes it this sweep, by dotted key, with the data's fingerprint."""

    defaults: dict[str, Any]
    """The defaults and the preset as the sweep began. `identity` holds what differs from them."""

    conditions: list[ConditionInfo]
    trials_per_condition: int
    changes: list[Change] = []
    limits: dict[str, dict[str, tuple[float | None, float | None]]] = {}
    """By method, the least and the most that each searched setting allows."""

    @classmethod
    def read(cls, store: Store) -> "Manifest":
        if not store.exists(layout.MANIFEST):
            reason = f"it has no {layout.MANIFEST}" if store.exists("") else "it does not exist"
            reason = "it is a file" if store.is_file("") else reason
            raise OutputError(f"{store.location} is not a sweep: {reason}.{_meant(store)}")
        stored = store.read_json(layout.MANIFEST)
        version = stored.get("format_version") if isinstance(stored, dict) else None
        if not isinstance(version, int):
            raise OutputError(f"{store.location} is not a sweep: another tool wrote its manifest.")
        if version > FORMAT_VERSION:
            raise OutputError(
                f"{store.location} has format {version}, and this consweep reads formats up to "
                f"{FORMAT_VERSION}. Upgrade consweep."
            )
        return cls.model_validate(upgraded_manifest(stored) if version < FORMAT_VERSION else stored)

    def condition_number(self, choice: int | str | None) -> int:
        """Find a condition by its number, or by "key=value,key=value". None suits a lone one."""
        cells = [{f"{key}={value}" for key, value in info.grid.items()} for info in self.conditions]
        wanted = {pair.strip() for pair in str(choice).split(",")} if choice is not None else set()
        # A ratio of 1.0 is printed as 1.
        spelt = [cell | {pair.removesuffix(".0") for pair in cell} for cell in cells]
        found = [n for n, cell in enumerate(spelt) if wanted <= cell or wanted == {str(n)}]
        if len(found) == 1:
            return found[0]
        listed = "; ".join(f"{n} {','.join(sorted(cell))}".strip() for n, cell in enumerate(cells))
        problem = "The sweep has a grid" if choice is None else f"'{choice}' is not one condition"
        raise OutputError(
            f"{problem}. Choose a condition (--condition) by number or key=value: {listed}."
        )

    def as_file(self) -> bytes:
        return json.dumps(self.model_dump(), indent=1).encode()

    def write(self, store: Store) -> None:
        store.write(layout.MANIFEST, self.as_file())


def stored_manifest(store: Store) -> Manifest | None:
    """Return None for a place where a sweep may start. Other files are never written over."""
    if store.exists(layout.MANIFEST):
        return Manifest.read(store)
    if store.is_file("") or set(store.names()) - {layout.LEASE, layout.STAGED}:
        raise OutputError(
            f"{store.location} is not empty and holds no sweep. Choose a new folder for --out."
        )
    return None


class Status(BaseModel):
    """status.json: the sweep's state, and the time that it has spent."""

    state: State = "unfinished"
    seconds: float = 0.0
    """Time spent searching, over all runs. `budget.minutes` limits this."""

    gpu_seconds: float = 0.0
    """With lost work, and rented GPUs that stood idle. `budget.gpu_hours` limits this."""

    @classmethod
    def read(cls, store: Store) -> "Status":
        """If it is missing or damaged, the time spent is taken from the trials instead."""
        try:
            return cls.model_validate_json(store.read(layout.STATUS))
        except (FileNotFoundError, ValidationError):
            return cls()

    @classmethod
    def mark_unfinished(cls, store: Store) -> None:
        if (status := cls.read(store)).state != "unfinished":
            status.model_copy(update={"state": "unfinished"}).write(store)

    def write(self, store: Store) -> None:
        store.write_json(layout.STATUS, self.model_dump())


def _meant(store: Store) -> str:
    """A sweep with a like name beside this folder, or one inside it."""
    if not store.is_local:
        return ""
    folder = Path(store.location)
    if inside := next(folder.glob(f"*/{layout.MANIFEST}"), None):
        return f" Give a folder in it, such as {inside.parent}."
    beside = [file.parent.name for file in folder.parent.glob(f"*/{layout.MANIFEST}")]
    like = get_close_matches(folder.name, beside, n=1)
    return f" Did you mean '{like[0]}'?" if like else ""
