"""One run of the search: its clock, its running trials and their reports. Knows nothing of Ray."""

import math
import time
from dataclasses import replace

from orchestration.allocation import Allocation
from orchestration.inputs import ConditionInput
from orchestration.jobs import Job, Report
from orchestration.ledger import Ledger
from orchestration.planner import Planner
from orchestration.progress import RunningTrial, SearchProgress
from results.manifest import Status
from search_spaces.schema import Budget

STATUS_SECONDS = 10.0


def seconds_allowed(budget: Budget, ledger: Ledger, gpus_in_use: float) -> float:
    """How much longer the search may run, if it keeps this many GPUs busy."""
    allowed = math.inf
    if budget.minutes:
        allowed = 60 * budget.minutes - Status.read(ledger.store).seconds
    if budget.gpu_hours:
        used = sum(row["device_seconds"] for row in ledger.rows if row["device"] == "gpu")
        left = 3600 * budget.gpu_hours - used
        allowed = min(allowed, left / gpus_in_use if gpus_in_use else math.copysign(math.inf, left))
    return allowed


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
        self._seconds_before = Status.read(ledger.store).seconds
        self._started = self._noted = time.time()
        gpus = allocation.concurrent * allocation.workers * allocation.gpus
        self.deadline = self._started + seconds_allowed(budget, ledger, gpus)
        self._latest: dict[int, Report] = {}

    @property
    def _has_time(self) -> bool:
        return time.time() < self.deadline

    @property
    def has_trials_to_start(self) -> bool:
        return self._planner.trials_to_start(has_time=self._has_time) > 0

    def next_job(self) -> Job | None:
        job = self._planner.next_job(has_time=self._has_time)
        if job:
            self._latest[job.trial] = Report()
        return job

    def receive(self, job: Job, report: Report) -> bool:
        """Record a report, and return whether the trial is to go on."""
        self._ledger.note(job, report)
        self._latest[job.trial] = report
        if self._planner.may_go_on(job, report):
            return True
        rows = self._inputs[job.condition].train.rows
        self._planner.note_finished(self._ledger.close(job, report, self._allocation, rows))
        del self._latest[job.trial]
        return False

    def give_up_on(self, job: Job, error: str) -> None:
        self.receive(job, replace(self._latest[job.trial], error=error))

    def note_time(self, *, always: bool = False) -> None:
        if always or time.time() - self._noted >= STATUS_SECONDS:
            self._noted = time.time()
            seconds = self._seconds_before + self._noted - self._started
            Status(seconds=seconds).write(self._ledger.store)

    def progress(self) -> SearchProgress:
        to_start = self._planner.trials_to_start(has_time=self._has_time)
        running = [
            RunningTrial(trial, report.progress, _latest_objective(report))
            for trial, report in self._latest.items()
        ]
        total = len(self._ledger.rows) + len(running) + to_start
        return SearchProgress(self._ledger.rows, total, running, self._seconds_left(to_start))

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
        return max(0.0, min(work / width, self.deadline - time.time()))


def _latest_objective(report: Report) -> float | None:
    return next((row["objective"] for row in reversed(report.history) if "objective" in row), None)
