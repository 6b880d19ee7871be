"""Writes trials to the store, in an order that a kill at any moment cannot spoil.

A trial's row in `trials` is written last and is what makes it finished. Until then its job is
under `running/`, and everything else about it may be written again.
"""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from orchestration.allocation import Allocation
from orchestration.jobs import Job, Report
from results import layout
from results.manifest import Manifest
from results.ranking import candidates
from results.store import Store
from results.tables import Row, Tables

KEPT_WEIGHTS = 3


@dataclass
class _Standing:
    """One condition's finished trials, kept so that no question has to go through them all."""

    rows: list[Row] = field(default_factory=list)
    searches: Counter[str] = field(default_factory=Counter)
    leaders: list[Row] = field(default_factory=list)
    with_weights: list[Row] = field(default_factory=list)


class Ledger:
    def __init__(self, store: Store, manifest: Manifest, members: int = 1) -> None:
        self.store = store
        self.tables = Tables(store)
        self._manifest = manifest
        self._members = members
        self.rows: list[Row] = []
        self._standings: dict[int, _Standing] = defaultdict(_Standing)
        self._last_finished = -1
        weights = store.sizes(layout.WEIGHTS)
        for row in self.tables.read("trials").to_pylist():
            self._add(row, may_have_weights=layout.weights_file(row["trial"]) in weights)
        self.unfinished: dict[int, Job] = {}
        finished = {row["trial"] for row in self.rows}
        for name in filter(layout.is_own_file, store.sizes(layout.RUNNING)):
            job = Job.model_validate(store.read_json(name))
            if job.trial in finished:
                self._clear_away(job)
            else:
                self.unfinished[job.trial] = job

    @property
    def next_trial(self) -> int:
        return max([*self.unfinished, self._last_finished]) + 1

    def rows_of(self, condition: int) -> list[Row]:
        return self._standings[condition].rows

    def searches_of(self, condition: int) -> Counter[str]:
        """How many searched trials of each method have begun."""
        running = (job.method for job in self.jobs_of(condition) if job.role == "search")
        return self._standings[condition].searches + Counter(running)

    def winner(self, condition: int) -> Row | None:
        return next(iter(self._standings[condition].leaders), None)

    def jobs_of(self, condition: int) -> list[Job]:
        return [job for job in self.unfinished.values() if job.condition == condition]

    def shared_columns(self, condition: int) -> Row:
        grid = self._manifest.conditions[condition].grid
        return {"condition": condition, **{f"grid_{key}": value for key, value in grid.items()}}

    def histories(self) -> dict[int, list[Row]]:
        """Each trial's objective, epoch by epoch."""
        histories = defaultdict(list)
        columns = ["trial", "stage", "stage_progress", "objective"]
        for row in self.tables.read("epochs").select(columns).to_pylist():
            histories[row["trial"]].append(row)
        return histories

    def open(self, job: Job) -> None:
        self.store.write_json(layout.running_file(job.trial), job.model_dump())
        self.unfinished[job.trial] = job

    def note(self, job: Job, report: Report) -> None:
        shared = {**self.shared_columns(job.condition), "trial": job.trial}
        epochs = self.tables.from_rows("epochs", [shared | row for row in report.history])
        self.tables.write_trial("epochs", job.trial, epochs)

    def close(self, job: Job, report: Report, allocation: Allocation, rows: np.ndarray) -> Row:
        """Record the end of a trial. `rows` are the positions of its samples in the input."""
        shared = {**self.shared_columns(job.condition), "trial": job.trial}
        if report.assignments is not None and report.error is None:
            columns = {"row": rows, "cluster": report.assignments}
            assignments = self.tables.from_columns("assignments", columns, shared)
            self.tables.write_trial("assignments", job.trial, assignments)
        table = self.tables.from_rows("trials", [shared | _trial_row(job, report, allocation)])
        self.tables.write_trial("trials", job.trial, table)
        self._add(table.to_pylist()[0], may_have_weights=True)
        del self.unfinished[job.trial]
        self._clear_away(job)
        return self.rows[-1]

    def _add(self, row: Row, *, may_have_weights: bool) -> None:
        self.rows.append(row)
        self._last_finished = max(self._last_finished, row["trial"])
        standing = self._standings[row["condition"]]
        standing.rows.append(row)
        standing.searches[row["method"]] += row["role"] == "search"
        # Clusterings vote with their stored assignments. Classifiers have to be run again.
        members = self._members if self._manifest.conditions[row["condition"]].classifies else 0
        standing.leaders = candidates([*standing.leaders, row])[: max(KEPT_WEIGHTS, members)]
        if may_have_weights:
            standing.with_weights.append(row)

    def _clear_away(self, job: Job) -> None:
        self.store.delete(layout.checkpoint_file(job.trial))
        standing = self._standings[job.condition]
        best = [row["trial"] for row in standing.leaders]
        for row in list(standing.with_weights):
            if row["trial"] not in best and row["repeat_of"] not in best[:1]:
                self.store.delete(layout.weights_file(row["trial"]))
                standing.with_weights.remove(row)
        self.store.delete(layout.running_file(job.trial))


def _trial_row(job: Job, report: Report, allocation: Allocation) -> Row:
    state = "failed" if report.error else "complete" if report.progress == 1 else "pruned"
    devices = allocation.workers * (allocation.gpus or allocation.cpus)
    return {
        **(report.history[-1] if report.history and not report.error else {}),
        **job.model_dump(include={"role", "repeat_of", "method", "seed"}),
        **{f"param_{name}": value for name, value in job.parameters.items()},
        "state": state,
        "error": report.error,
        "epochs": len(report.history),
        "progress": report.progress,
        "out_of_time": report.out_of_time,
        "seconds": report.seconds,
        "device": "gpu" if allocation.gpus else "cpu",
        "device_seconds": report.seconds * devices,
        "settings": json.dumps(job.settings),
    }
