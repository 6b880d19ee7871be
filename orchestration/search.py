"""One run of the search: its running trials, and how each ends. Knows nothing of Ray."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from orchestration.allocation import Allocation
from orchestration.inputs import ConditionInput
from orchestration.jobs import Job, Report
from orchestration.ledger import Ledger
from orchestration.meter import Meter
from orchestration.planner import Planner
from orchestration.progress import RunningTrial, SearchProgress
from search_spaces.schema import Budget

RESTARTS = 2
NODE_LOSS_SECONDS = 60.0
"""A worker's death this close to the loss of a node is put down to that.

The other workers of a group notice well before Ray does, so the error itself cannot tell.
"""


class Search:
    def __init__(
        self,
        planner: Planner,
        ledger: Ledger,
        inputs: list[ConditionInput],
        budget: Budget,
        allocation: Allocation,
    ) -> None:
        self._planner = planner
        self._ledger = ledger
        self._inputs = inputs
        self._allocation = allocation
        self.meter = Meter(budget, ledger, allocation.gpus_per_trial)
        self._was_cut_short = False
        self._latest: dict[int, Report] = {}
        self._deaths: dict[int, list[float]] = defaultdict(list)

    @property
    def seconds_allowed(self) -> float:
        """Once one trial has had no time for its next epoch, a new one would have none either."""
        return 0.0 if self._was_cut_short else self.meter.seconds_left(len(self._latest))

    @property
    def _has_time(self) -> bool:
        return self.seconds_allowed > 0

    @property
    def has_trials_to_start(self) -> bool:
        return self._planner.trials_to_start(has_time=self._has_time) > 0

    def is_open(self, job: Job) -> bool:
        return job.trial in self._latest

    def next_job(self) -> Job | None:
        job = self._planner.next_job(has_time=self._has_time)
        if job:
            self._latest[job.trial] = Report()
        return job

    def receive(self, job: Job, report: Report) -> bool:
        """Record a report, and return whether the trial is to go on."""
        self.meter.add(job.trial, report.stretch_seconds)
        self._was_cut_short |= report.out_of_time
        self._ledger.note(job, report)
        self._latest[job.trial] = report
        if self._planner.may_go_on(job, report):
            return True
        self._close(job, report)
        return False

    def note_death(self, job: Job, cause: str, node_losses: Sequence[float]) -> None:
        """A trial whose worker died goes on from its checkpoint, unless it seems to be at fault."""
        self.meter.stop(job.trial)
        self._deaths[job.trial].append(time.monotonic())
        own = sum(
            all(abs(death - loss) > NODE_LOSS_SECONDS for loss in node_losses)
            for death in self._deaths[job.trial]
        )
        if own > RESTARTS:
            reason = f"WorkerLost: its worker died {own} times, perhaps for lack of memory. {cause}"
            self._close(job, replace(self._latest[job.trial], error=reason))

    def drop_late_trials(self) -> None:
        """With the budget spent, end those that wait for a node or are in their first stretch."""
        if self._has_time:
            return
        for trial, report in list(self._latest.items()):
            job = self._ledger.unfinished[trial]
            if self._ledger.winner(job.condition) and not self.meter.is_working(trial):
                self._close(job, Report(seconds=report.seconds, out_of_time=True))

    def _close(self, job: Job, report: Report) -> None:
        self.meter.stop(job.trial)
        rows = self._inputs[job.condition].train.rows
        self._planner.note_finished(self._ledger.close(job, report, self._allocation, rows))
        del self._latest[job.trial]

    def progress(self) -> SearchProgress:
        to_start = self._planner.trials_to_start(has_time=self._has_time)
        running = [
            RunningTrial(trial, report.progress, _latest_objective(report))
            for trial, report in self._latest.items()
        ]
        total = len(self._ledger.rows) + len(running) + to_start
        lost = sum(map(len, self._deaths.values()))
        return SearchProgress(self._ledger.rows, total, running, self._seconds_left(to_start), lost)

    def _seconds_left(self, to_start: int) -> float | None:
        reports = self._latest.values()
        whole = [report.seconds / report.progress for report in reports if report.progress]
        # The latest trials tell most: later ones are pruned more often than the first.
        lengths = [row["seconds"] for row in self._ledger.rows[-20:]] or whole
        if not lengths:
            return None
        usual = sum(lengths) / len(lengths)
        work = usual * (to_start + sum(1 - report.progress for report in reports))
        width = max(1, min(self._allocation.concurrent, to_start + len(reports)))
        return max(0.0, min(work / width, self.seconds_allowed))


def _latest_objective(report: Report) -> float | None:
    return next((row["objective"] for row in reversed(report.history) if "objective" in row), None)
