"""One run of the search: its running trials, and how each ends. Knows nothing of Ray."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from orchestration.allocation import Allocation
from orchestration.inputs import ConditionInput
from orchestration.jobs import Job, Report
from orchestration.ledger import Ledger
from orchestration.meter import Meter
from orchestration.planner import Planner
from orchestration.progress import RunningTrial, SearchProgress
from search_spaces.schema import Budget
from training.errors import SweepFailed

RESTARTS = 2
NODE_LOSS_SECONDS = 60.0
"""A worker's death this close to the loss of a node is put down to that.

The other workers of a group notice well before Ray does, so the error itself cannot tell.
"""

SILENT_SECONDS = 30.0
"""Once the budget is spent, a trial that has made no progress for this long is ended."""

SILENT_SECONDS_WITHOUT_ANSWER = 60.0
OVERRUN_SHARE = 0.05
"""Of the search time: how long a trial that is making progress may take to finish its epoch."""


@dataclass
class _OpenTrial:
    job: Job
    allocation: Allocation
    report: Report = field(default_factory=Report)
    heard_at: float | None = None
    """When it last made progress. None while it waits for a worker."""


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
        self._budget = budget
        self.allocation = allocation
        self.meter = Meter(budget, ledger, allocation.concurrent)
        self._was_cut_short = False
        self._spent_at: float | None = None
        self._open: dict[int, _OpenTrial] = {}
        self._deaths: dict[int, list[float]] = defaultdict(list)

    @property
    def seconds_allowed(self) -> float:
        """Once one trial has had no time for its next epoch, a new one would have none either."""
        return 0.0 if self._was_cut_short else self._seconds_in_budget

    @property
    def _seconds_in_budget(self) -> float:
        gpus = [trial.allocation.gpus_per_trial for trial in self._open.values()]
        return self.meter.seconds_left(sum(gpus or [self.allocation.gpus_per_trial]))

    @property
    def _has_time(self) -> bool:
        return self.seconds_allowed > 0

    @property
    def has_trials_to_start(self) -> bool:
        return self._planner.trials_to_start(has_time=self._has_time) > 0

    @property
    def demand(self) -> tuple[Allocation, int]:
        """The largest allocation among the open trials, and how many have it."""
        counts = Counter(trial.allocation for trial in self._open.values())
        largest = max(counts, key=lambda each: each.gpus, default=self.allocation)
        return largest, counts[largest]

    def is_open(self, job: Job) -> bool:
        return job.trial in self._open

    def allocation_of(self, job: Job) -> Allocation:
        return self._open[job.trial].allocation

    def next_job(self) -> Job | None:
        job = self._planner.next_job(has_time=self._has_time)
        if job:
            allocation = self.allocation if job.needs_gpu else self.allocation.without_gpus()
            self._open[job.trial] = _OpenTrial(job, allocation)
        return job

    def receive(self, job: Job, report: Report) -> bool:
        """Record a report, and return whether the trial is to go on."""
        if report.stop_cause:
            raise SweepFailed(report.stop_cause)
        if (trial := self._open.get(job.trial)) is None:  # It was ended while this was on its way.
            return False
        self.meter.add(job.trial, report.stretch_seconds, trial.allocation.gpus_per_trial)
        self._was_cut_short |= report.out_of_time
        self._ledger.note(job, report)
        trial.report, trial.heard_at = report, time.monotonic()
        if self._planner.may_go_on(job, report):
            return True
        self._close(trial, report)
        return False

    def note_heartbeats(self, trials: Iterable[int]) -> None:
        for number in self._open.keys() & trials:
            self._open[number].heard_at = time.monotonic()
            self.meter.start(number, self._open[number].allocation.gpus_per_trial)

    def note_death(self, job: Job, cause: str, node_losses: Sequence[float]) -> None:
        """A trial whose worker died goes on from its checkpoint, unless it seems to be at fault."""
        if (trial := self._open.get(job.trial)) is None:
            return
        trial.heard_at = None
        self.meter.stop(job.trial)
        self._deaths[job.trial].append(time.monotonic())
        own = sum(
            all(abs(death - loss) > NODE_LOSS_SECONDS for loss in node_losses)
            for death in self._deaths[job.trial]
        )
        if own > RESTARTS:
            reason = f"WorkerLost: its worker died {own} times, perhaps for lack of memory. {cause}"
            self._close(trial, replace(trial.report, error=reason))

    def end_late_trials(self) -> list[int]:
        """Close those that have stalled or outlived the budget. Return whose workers to kill."""
        if self._spent_at is None and self._seconds_in_budget <= 0:
            self._spent_at = time.monotonic()
        at_work = []
        for trial in list(self._open.values()):
            if last_report := self._last_report_if_late(trial):
                self._close(trial, last_report)
                at_work += [] if trial.heard_at is None else [trial.job.trial]
        return at_work

    def _last_report_if_late(self, trial: _OpenTrial) -> Report | None:
        now, has_answer = time.monotonic(), bool(self._ledger.winner(trial.job.condition))
        if trial.heard_at is None:  # It waits for a worker.
            is_dropped = has_answer and not self._has_time
            return Report(seconds=trial.report.seconds, out_of_time=True) if is_dropped else None
        silence = now - trial.heard_at
        overtime = 0.0 if self._spent_at is None else now - self._spent_at
        so_far = replace(
            trial.report, seconds=trial.report.seconds + self.meter.unreported(trial.job.trial)
        )
        stalled = (
            f"it made no progress for {silence:.0f} s in epoch {len(so_far.history) + 1} or later"
        )
        if silence > 60 * self._budget.stall_minutes:
            return replace(so_far, error=f"Stalled: {stalled}. The limit is budget.stall_minutes.")
        if overtime and silence > (SILENT_SECONDS if has_answer else SILENT_SECONDS_WITHOUT_ANSWER):
            error = f"Stalled: {stalled}, and the budget was spent."
            return replace(so_far, error=error, out_of_time=True)
        if has_answer and overtime > max(SILENT_SECONDS, OVERRUN_SHARE * self.meter.seconds):
            return Report(seconds=so_far.seconds, out_of_time=True)
        return None

    def _close(self, trial: _OpenTrial, report: Report) -> None:
        job = trial.job
        self.meter.stop(job.trial)
        rows = self._inputs[job.condition].train.rows
        self._planner.note_finished(self._ledger.close(job, report, trial.allocation, rows))
        del self._open[job.trial]

    def progress(self) -> SearchProgress:
        to_start = self._planner.trials_to_start(has_time=self._has_time)
        running = [
            RunningTrial(number, trial.report.progress, _latest_objective(trial.report))
            for number, trial in self._open.items()
        ]
        total = len(self._ledger.rows) + len(running) + to_start
        lost = sum(map(len, self._deaths.values()))
        return SearchProgress(self._ledger.rows, total, running, self._seconds_left(to_start), lost)

    def _seconds_left(self, to_start: int) -> float | None:
        reports = [trial.report for trial in self._open.values()]
        whole = [report.seconds / report.progress for report in reports if report.progress]
        # The latest trials tell most: later ones are pruned more often than the first.
        lengths = [row["seconds"] for row in self._ledger.rows[-20:]] or whole
        if not lengths:
            return None
        usual = sum(lengths) / len(lengths)
        work = usual * (to_start + sum(1 - report.progress for report in reports))
        width = max(1, min(self.allocation.concurrent, to_start + len(reports)))
        return max(0.0, min(work / width, self.seconds_allowed))


def _latest_objective(report: Report) -> float | None:
    return next((row["objective"] for row in reversed(report.history) if "objective" in row), None)
