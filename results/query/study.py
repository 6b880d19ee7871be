"""A stored sweep as an Optuna study, for Optuna's plots and its dashboard."""

import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import optuna
import pyarrow as pa
import pyarrow.compute as pc
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState, create_trial

from results.storage.manifest import Direction, Manifest
from results.storage.store import Store
from results.tables.parquet import Row, Tables
from results.tables.schemas import SCORES
from results.tables.space import Range, SearchSpace

_ATTRIBUTES = ("trial", "method", "error", "collapsed", "seconds", "device_seconds", *SCORES[1:])


def optuna_study(store: Store, condition: int | str | None, storage: str | None) -> optuna.Study:
    manifest, tables = Manifest.read(store), Tables(store)
    number = manifest.condition_number(condition)
    is_own = pc.field("condition") == number
    rows = tables.read("trials").filter(is_own & (pc.field("role") == "search")).to_pylist()
    curves: dict[int, dict[int, float]] = defaultdict(dict)
    scored = tables.read("epochs").filter(is_own & pc.field("objective").is_valid())
    for epoch in scored.select(["trial", "epoch", "objective"]).to_pylist():
        curves[epoch["trial"]][epoch["epoch"]] = epoch["objective"]
    grid = manifest.conditions[number].grid
    further = manifest.conditions[number].further_objectives
    study = _study_named(_name(store, manifest, grid), storage, ["maximize", *further.values()])
    known = {trial.user_attrs.get("trial") for trial in study.get_trials(deepcopy=False)}
    converter = _Converter(
        SearchSpace.read(store), tables.schema("trials"), "method" in grid, [*further]
    )
    study.add_trials(
        converter.trial(row, curves[row["trial"]]) for row in rows if row["trial"] not in known
    )
    return study


def _name(store: Store, manifest: Manifest, grid: dict[str, Any]) -> str:
    """A study name that is unique to the sweep, as several may share a database."""
    digest = hashlib.sha256(json.dumps([store.location, manifest.identity]).encode()).hexdigest()
    cell = (f"{key}={value}" for key, value in grid.items())
    return " ".join([f"{manifest.name}-{digest[:8]}", *cell])


def _study_named(name: str, storage: str | None, directions: list[Direction]) -> optuna.Study:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(
            study_name=name, storage=storage, directions=directions, load_if_exists=True
        )
    finally:
        optuna.logging.set_verbosity(verbosity)


@dataclass(frozen=True)
class _Converter:
    space: SearchSpace
    schema: pa.Schema
    has_one_method: bool
    further_objectives: list[str]

    def trial(self, row: Row, curve: dict[int, float]) -> FrozenTrial:
        values: dict[str, Any] = {}
        distributions: dict[str, BaseDistribution] = {}
        if len(self.space.ranges) > 1 and not self.has_one_method:
            values["method"] = row["method"]
            distributions["method"] = CategoricalDistribution(list(self.space.ranges))
        for setting, value in self.space.parameters(row).items():
            name = self._name_of(row["method"], setting)
            values[name] = value
            distributions[name] = self._distribution(
                setting, self.space.ranges[row["method"]][setting]
            )
        # A trial that collapsed may not be `best_trial`, whatever its score.
        state = TrialState.FAIL
        if row["state"] != "failed" and not row["collapsed"]:
            state = TrialState.COMPLETE if row["state"] == "complete" else TrialState.PRUNED
        scores = [row[name] for name in ("objective", *self.further_objectives)]
        return create_trial(
            state=state,
            values=None if state is TrialState.FAIL or None in scores else scores,
            params=values,
            distributions=distributions,
            intermediate_values=curve,
            user_attrs={name: row[name] for name in _ATTRIBUTES if row[name] is not None},
        )

    def _name_of(self, method: str, setting: str) -> str:
        """Qualified where methods give the name different ranges, which Optuna forbids."""
        ranges = {own[setting] for own in self.space.ranges.values() if setting in own}
        return setting if len(ranges) == 1 or self.has_one_method else f"{method}.{setting}"

    def _distribution(self, setting: str, allowed: Range) -> BaseDistribution:
        if allowed.kind == "choice":
            return CategoricalDistribution(allowed.values)
        low, high = allowed.values
        if allowed.kind == "int" or self.schema.field(f"param_{setting}").type == pa.int64():
            return IntDistribution(int(low), int(high), log=allowed.kind == "log")
        return FloatDistribution(low, high, log=allowed.kind == "log")
