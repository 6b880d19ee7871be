"""One run of the search: its running trials, and how each ends."""

import contextlib
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from orchestration.cluster.allocation import Allocation
from orchestration.inputs.condition_input import ConditionInput
from orchestration.progress import SearchProgress, TrialProgress
from orchestration.search.budget import BudgetTracker
from orchestration.search.packs import Packing
from orchestration.search.planner import Planner
from orchestration.search.spec import TrialSpec, TrialUpdate
from orchestration.search.trial_log import TrialLog
from search_spaces.sweep import Sweep
from training.core.errors import SweepFailed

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
    spec: TrialSpec
    allocation: Allocation
    pack: set[int]
    """The open trials that share its worker, itself among them."""
    update: TrialUpdate = field(default_factory=TrialUpdate)
    heard_at: float | None = None
    """When it last made progress. None while it waits for a worker."""

    @property
    def gpus(self) -> float:
        return self.allocation.gpus_per_trial / len(self.pack)


class Scheduler:
    """Tracks the open trials: gives out specs, takes updates, and ends what is late or dead."""

    def __init__(
        self,
        sweep: Sweep,
        inputs: list[ConditionInput],
        trial_log: TrialLog,
        note: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._packing = Packing(sweep, note)
        self._planner = Planner(sweep, inputs, trial_log)
        self._trial_log = trial_log
        self._inputs = inputs
        self._budget = sweep.file.budget
        self.allocation = Allocation(1, 1, 0.0, concurrent=max(1, len(trial_log.rows)))
        """Until an executor has said, the one that leaves the most of the budget."""
        self.tracker = BudgetTracker(self._budget, trial_log, self.allocation.concurrent)
        self._was_cut_short = False
        self._spent_at: float | None = None
        self._open: dict[int, _OpenTrial] = {}
        self._deaths: dict[int, list[float]] = defaultdict(list)
        self._own_deaths: Counter[int] = Counter()
        """Those that no loss of a node explains."""

    @contextlib.contextmanager
    def running(self, allocation: Allocation) -> Iterator[None]:
        """The budget's clock runs inside this. Trials that it leaves open are given out again."""
        self.allocation = allocation
        self.tracker = BudgetTracker(self._budget, self._trial_log, allocation.concurrent)
        self.tracker.note(always=True)
        try:
            yield
        finally:
            self.tracker.note(always=True)
            while self._open:
                self._planner.put_back(self._open.popitem()[1].spec)
            self._trial_log.flush()

    @property
    def seconds_allowed(self) -> float:
        """Once one trial has had no time for its next epoch, a new one would have none either."""
        return 0.0 if self._was_cut_short else self._seconds_in_budget

    @property
    def _seconds_in_budget(self) -> float:
        gpus = [trial.gpus for trial in self._open.values()]
        return self.tracker.seconds_left(sum(gpus or [self.allocation.gpus_per_trial]))

    @property
    def _has_time(self) -> bool:
        return self.seconds_allowed > 0

    @property
    def has_trials_to_start(self) -> bool:
        return self._planner.trials_to_start(has_time=self._has_time) > 0

    @property
    def demand(self) -> tuple[Allocation, int]:
        """The largest allocation among the open trials, and how many packs have it."""
        counts = Counter(t.allocation for n, t in self._open.items() if n == min(t.pack))
        largest = max(counts, key=lambda each: each.gpus, default=self.allocation)
        return largest, counts[largest]

    def is_open(self, spec: TrialSpec) -> bool:
        return spec.trial in self._open

    def allocation_of(self, spec: TrialSpec) -> Allocation:
        return self._open[spec.trial].allocation

    def next_pack(self) -> list[TrialSpec]:
        """The next trials for one worker: one, unless fusing is on. Empty if none is to start."""
        if not (lead := self._planner.next_spec(has_time=self._has_time)):
            return []
        needs_gpu = lead.recipe.settings.needs_gpu
        allocation = self.allocation if needs_gpu else self.allocation.without_gpus()
        another = partial(self._planner.beside, lead, has_time=self._has_time)
        specs = self._packing.pack(lead, allocation, another)
        pack = {spec.trial for spec in specs}
        self._open |= {spec.trial: _OpenTrial(spec, allocation, pack) for spec in specs}
        return specs

    def receive_all(self, updates: Mapping[int, TrialUpdate]) -> None:
        """Of a pack. Each is judged against the scores of all."""
        # A trial may have been ended while its update was on its way.
        received = [
            (self._open[n].spec, update) for n, update in updates.items() if n in self._open
        ]
        for spec, update in received:
            self._planner.observe(spec, update)
        going_on = [spec.trial for spec, update in received if self.receive(spec, update)]
        for number in going_on:  # Their shares of the GPU have grown if others have ended.
            self.tracker.restart(number, self._open[number].gpus)

    def to_train(self, pack: Sequence[TrialSpec]) -> list[TrialSpec]:
        """Those that are open. If their worker keeps dying, one at a time, to find the cause."""
        still_open = list(filter(self.is_open, pack))
        is_suspect = any(self._own_deaths[spec.trial] >= RESTARTS for spec in still_open)
        return still_open[:1] if is_suspect else still_open

    def receive(self, spec: TrialSpec, update: TrialUpdate) -> bool:
        """Record an update, and return whether the trial is to go on."""
        if update.stop_cause:
            raise SweepFailed(update.stop_cause)
        trial = self._open[spec.trial]
        if update.why_alone:
            self._packing.give_up(spec, update.why_alone)
        self.tracker.charge(update.stretch_seconds * trial.allocation.gpus_per_trial)
        self.tracker.restart(spec.trial, trial.gpus)
        self._was_cut_short |= update.out_of_time
        self._trial_log.note(spec, update)
        trial.update, trial.heard_at = update, time.monotonic()
        if self._planner.may_go_on(spec, update):
            return True
        self._close(trial, update)
        return False

    def note_heartbeats(self, trials: Iterable[int]) -> None:
        for number in self._open.keys() & trials:
            self._open[number].heard_at = time.monotonic()
            self.tracker.start(number, self._open[number].gpus)

    def note_death(self, spec: TrialSpec, cause: str, node_losses: Sequence[float]) -> None:
        """A trial whose worker died goes on from its checkpoint, unless it seems to be at fault."""
        if (trial := self._open.get(spec.trial)) is None:
            return
        trial.heard_at = None
        self.tracker.stop(spec.trial)
        self._deaths[spec.trial].append(time.monotonic())
        self._own_deaths[spec.trial] = own = sum(
            all(abs(death - loss) > NODE_LOSS_SECONDS for loss in node_losses)
            for death in self._deaths[spec.trial]
        )
        if own > RESTARTS:
            reason = f"WorkerLost: its worker died {own} times, perhaps for lack of memory. {cause}"
            self._close(trial, replace(trial.update, error=reason))

    def is_late(self, spec: TrialSpec) -> bool:
        self._note_if_spent()
        return self._last_update_if_late(self._open[spec.trial], self._has_time) is not None

    def end_late_trials(self) -> list[int]:
        """Close those that have stalled or outlived the budget. Return whose workers to kill."""
        # The budget is asked once for all, since each answer goes through every open trial.
        self._note_if_spent()
        has_time = self._has_time
        endings = [(t, self._last_update_if_late(t, has_time)) for t in self._open.values()]
        late = [(trial, last_update) for trial, last_update in endings if last_update]
        for trial, last_update in late:
            self._close(trial, last_update)
        return [trial.spec.trial for trial, _ in late if trial.heard_at is not None]

    def _note_if_spent(self) -> None:
        if self._open and self._spent_at is None and self._seconds_in_budget <= 0:
            self._spent_at = time.monotonic()

    def _last_update_if_late(self, trial: _OpenTrial, has_time: bool) -> TrialUpdate | None:
        now, has_answer = time.monotonic(), bool(self._trial_log.winner(trial.spec.condition))
        if trial.heard_at is None:  # It waits for a worker.
            dropped = TrialUpdate(seconds=trial.update.seconds, out_of_time=True)
            return dropped if has_answer and not has_time else None
        silence = now - trial.heard_at
        seconds = trial.update.seconds + self.tracker.unreported(trial.spec.trial) / len(trial.pack)
        stalled = f"Stalled: it made no progress for {silence:.0f} s"
        if silence > 60 * self._budget.stall_minutes:
            error = f"{stalled}. The limit is budget.stall_minutes."
            return replace(trial.update, seconds=seconds, error=error)
        if self._spent_at is None:
            return None
        if silence > (SILENT_SECONDS if has_answer else SILENT_SECONDS_WITHOUT_ANSWER):
            error = f"{stalled}, and the budget was spent."
            return replace(trial.update, seconds=seconds, error=error, out_of_time=True)
        grace = max(SILENT_SECONDS, OVERRUN_SHARE * self.tracker.seconds)
        is_overrunning = has_answer and now - self._spent_at > grace
        return TrialUpdate(seconds=seconds, out_of_time=True) if is_overrunning else None

    def _close(self, trial: _OpenTrial, update: TrialUpdate) -> None:
        spec = trial.spec
        self.tracker.stop(spec.trial)
        rows = self._inputs[spec.condition].train.rows
        self._planner.note_finished(self._trial_log.close(spec, update, trial.allocation, rows))
        del self._open[spec.trial]
        trial.pack.remove(spec.trial)

    def progress(self) -> SearchProgress:
        to_start = self._planner.trials_to_start(has_time=self._has_time)
        running = [
            TrialProgress(number, trial.update.progress, trial.update.objective)
            for number, trial in self._open.items()
        ]
        total = len(self._trial_log.rows) + len(running) + to_start
        lost = sum(map(len, self._deaths.values()))
        return SearchProgress(
            self._trial_log.rows, total, running, self._seconds_left(to_start), lost
        )

    def _seconds_left(self, to_start: int) -> float | None:
        updates = [trial.update for trial in self._open.values()]
        whole = [update.seconds / update.progress for update in updates if update.progress]
        # The latest trials tell most: later ones are pruned more often than the first.
        lengths = [row["seconds"] for row in self._trial_log.rows[-20:]] or whole
        if not lengths:
            return None
        usual = sum(lengths) / len(lengths)
        work = usual * (to_start + sum(1 - update.progress for update in updates))
        width = max(1, min(self.allocation.concurrent, to_start + len(updates)))
        return max(0.0, min(work / width, self.seconds_allowed))
