"""Writes trials to the store, in an order that a kill at any moment cannot spoil.

A trial's row in `trials` is written last and is what makes it finished. Until then its spec is
under `running/`, and everything else about it may be written again. For a bucket the
writes go on in the background, so after a kill a trial that had just ended is still running.
"""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa

from orchestration.cluster.allocation import Allocation
from orchestration.search.spec import TrialSpec, TrialUpdate
from results.storage import layout
from results.storage.background import BackgroundWrites, Writes
from results.storage.manifest import Manifest
from results.storage.store import Store
from results.tables.pareto import pareto_front
from results.tables.parquet import Row, Tables, trial_file
from results.tables.ranking import candidates
from training.registry import TASKS

KEPT_WEIGHTS = 3


@dataclass
class _ConditionTrials:
    """One condition's finished trials, kept so that no question has to go through them all."""

    rows: list[Row] = field(default_factory=list)
    searches: Counter[str] = field(default_factory=Counter)
    leaders: list[Row] = field(default_factory=list)
    with_weights: list[Row] = field(default_factory=list)


class TrialLog:
    """The finished and the unfinished trials, in the store and in memory."""

    def __init__(self, store: Store, manifest: Manifest, members: int = 1) -> None:
        self.store = store
        self.tables = Tables(store)
        self._writes = Writes() if store.is_local else BackgroundWrites()
        self.manifest = manifest
        """It describes the coming answer, and is published with it."""
        self._members = members
        self.rows: list[Row] = []
        self._conditions: dict[int, _ConditionTrials] = defaultdict(_ConditionTrials)
        self._last_finished = -1
        weights = store.sizes(layout.WEIGHTS)
        for row in self.tables.read("trials").to_pylist():
            self._add(row, may_have_weights=layout.weights_file(row["trial"]) in weights)
        self.unfinished: dict[int, TrialSpec] = {}
        finished = {row["trial"] for row in self.rows}
        for name in filter(layout.is_own_file, store.sizes(layout.RUNNING)):
            spec = TrialSpec.model_validate(store.read_json(name))
            if spec.trial in finished:
                self._clear_away(spec)
            else:
                self.unfinished[spec.trial] = spec
        self.flush()

    @property
    def next_trial(self) -> int:
        return max([*self.unfinished, self._last_finished]) + 1

    def rows_of(self, condition: int) -> list[Row]:
        return self._conditions[condition].rows

    def searches_of(self, condition: int) -> Counter[str]:
        """How many searched trials of each method have begun."""
        running = (spec.method for spec in self.specs_of(condition) if spec.role == "search")
        return self._conditions[condition].searches + Counter(running)

    def repeats_of(self, winner: Row) -> list[Row]:
        """The complete trials whose mean and spread stand beside the winner."""
        rows = [row for row in self.rows_of(winner["condition"]) if row["state"] == "complete"]
        if self.manifest.conditions[winner["condition"]].has_spread:
            return rows
        return [row for row in rows if row["repeat_of"] == winner["trial"]]

    def winner(self, condition: int) -> Row | None:
        return next(iter(self._conditions[condition].leaders), None)

    def specs_of(self, condition: int) -> list[TrialSpec]:
        return [spec for spec in self.unfinished.values() if spec.condition == condition]

    def shared_columns(self, condition: int) -> Row:
        grid = self.manifest.conditions[condition].grid
        return {"condition": condition, **{f"grid_{key}": value for key, value in grid.items()}}

    def histories(self) -> dict[int, list[Row]]:
        """Each trial's objective, epoch by epoch."""
        histories = defaultdict(list)
        columns = ["trial", "stage", "stage_progress", "objective", "hint_acc"]
        for row in self.tables.read("epochs").select(columns).to_pylist():
            histories[row["trial"]].append(row)
        return histories

    def open(self, spec: TrialSpec) -> None:
        file = layout.running_file(spec.trial)
        self._writes.submit(spec.trial, partial(self.store.write_json, file, spec.model_dump()))
        self.unfinished[spec.trial] = spec

    def note(self, spec: TrialSpec, update: TrialUpdate) -> None:
        shared = {**self.shared_columns(spec.condition), "trial": spec.trial}

        def write() -> None:
            epochs = self.tables.from_rows("epochs", [shared | row for row in update.history])
            self.tables.write_trial("epochs", spec.trial, epochs)

        self._writes.submit(spec.trial, write, is_interim=True)

    def flush(self) -> None:
        """Wait until the store has all that has been recorded."""
        self._writes.flush()

    def close(
        self, spec: TrialSpec, update: TrialUpdate, allocation: Allocation, rows: np.ndarray
    ) -> Row:
        """Record the end of a trial. `rows` are the positions of its samples in the input."""
        shared = {**self.shared_columns(spec.condition), "trial": spec.trial}
        if update.assignments is not None and update.error is None:
            columns = {"row": rows, "cluster": update.assignments}
            assignments = self.tables.from_columns("assignments", columns, shared)
            self._write("assignments", spec.trial, assignments)
        self.record(shared | _trial_row(spec, update, allocation))
        del self.unfinished[spec.trial]
        self._clear_away(spec)
        return self.rows[-1]

    def record(self, row: Row) -> None:
        table = self.tables.from_rows("trials", [row])
        self._write("trials", row["trial"], table)
        self._add(table.to_pylist()[0], may_have_weights=True)

    def assignments_of(self, trial: int) -> np.ndarray | None:
        if not self.store.exists(f"assignments/{trial_file(trial)}"):
            return None
        return self.tables.read_trial("assignments", trial)["cluster"].to_numpy()

    def merge_tables(self) -> None:
        """And mark each condition's Pareto front, which any later trial can change."""
        self.tables.merge("trials")
        self.tables.merge("epochs")
        infos = self.manifest.conditions
        if infos[0].further_objectives:
            fronts = (
                pareto_front(self.rows_of(n), i.further_objectives) for n, i in enumerate(infos)
            )
            best = {row["trial"] for front in fronts for row in front}
            rows = [
                r | {"pareto": r["trial"] in best} for r in self.tables.read("trials").to_pylist()
            ]
            self.tables.replace("trials", [self.tables.from_rows("trials", rows)])

    def _write(self, table: str, trial: int, rows: pa.Table) -> None:
        self._writes.submit(trial, partial(self.tables.write_trial, table, trial, rows))

    def _add(self, row: Row, *, may_have_weights: bool) -> None:
        self.rows.append(row)
        self._last_finished = max(self._last_finished, row["trial"])
        trials = self._conditions[row["condition"]]
        trials.rows.append(row)
        trials.searches[row["method"]] += row["role"] == "search"
        task = TASKS[self.manifest.conditions[row["condition"]].task.name]
        members = self._members if task.reruns_members else 0
        trials.leaders = candidates([*trials.leaders, row])[: max(KEPT_WEIGHTS, members)]
        if may_have_weights:
            trials.with_weights.append(row)

    def _clear_away(self, spec: TrialSpec) -> None:
        def delete(file: str) -> None:
            self._writes.submit(spec.trial, partial(self.store.delete, file))

        delete(layout.checkpoint_file(spec.trial))
        trials = self._conditions[spec.condition]
        best = [row["trial"] for row in trials.leaders]
        scores_all = self.manifest.conditions[spec.condition].has_spread
        for row in [] if scores_all else list(trials.with_weights):
            if row["trial"] not in best and row["repeat_of"] not in best[:1]:
                delete(layout.weights_file(row["trial"]))
                trials.with_weights.remove(row)
        delete(layout.running_file(spec.trial))


def _trial_row(spec: TrialSpec, update: TrialUpdate, allocation: Allocation) -> Row:
    state = "failed" if update.error else "complete" if update.progress == 1 else "pruned"
    devices = allocation.workers * (allocation.gpus or allocation.cpus)
    return {
        **(update.history[-1] if update.history and not update.error else {}),
        **spec.model_dump(include={"role", "repeat_of", "method", "seed"}),
        **{f"param_{name}": value for name, value in spec.parameters.items()},
        "state": state,
        "error": update.error,
        "traceback": update.traceback,
        "epochs": len(update.history),
        "progress": update.progress,
        "out_of_time": update.out_of_time,
        "parameters": update.parameters,
        "seconds": update.seconds,
        "cpu_seconds": update.cpu_seconds * allocation.workers,
        "device": "gpu" if allocation.gpus else "cpu",
        "device_seconds": update.seconds * devices,
        "settings": json.dumps(spec.settings),
    }
