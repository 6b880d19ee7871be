"""Runs trials one at a time in the calling process, without Ray."""

import contextlib
import signal
import sys
import threading
from collections.abc import Callable, Iterator

import joblib
import torch

from orchestration.cluster.allocation import Allocation
from orchestration.cluster.capacity import Capacity
from orchestration.execution.executor import Executor
from orchestration.execution.runner import Runner
from orchestration.inputs.condition_input import ConditionInput
from orchestration.progress import ProgressCallback
from orchestration.search.scheduler import Scheduler
from orchestration.search.spec import TrialSpec
from orchestration.threads import users_threads, using_threads
from results.storage.store import Store
from search_spaces.sweep import Sweep
from training.core.errors import InputError
from training.learning.heartbeat import beats


class _Late(BaseException):
    """Interrupts a trial. As an Exception, it would be taken for the trial's own error."""


class InProcessExecutor(Executor):
    """The executor of `--address none`."""

    def __init__(self, sweep: Sweep, callback: ProgressCallback) -> None:
        super().__init__(sweep, callback)
        wanted, has_gpu = sweep.file.resources, self._device.type == "cuda"
        if wanted.workers > 1:
            raise InputError("--address none runs trials in one process, so --workers must be 1.")
        machine = Capacity([{"CPU": joblib.cpu_count(), "GPU": int(has_gpu)}])
        self._allocation = Allocation.of(wanted, machine, trials=1)
        # The caller may be a notebook, whose random state must come back.
        self.enter_context(torch.random.fork_rng([0] if has_gpu else []))

    def run_trials(
        self,
        scheduler: Scheduler,
        inputs: list[ConditionInput],
        store: Store,
        check_lease: Callable[[], None],
    ) -> None:
        self._callback.note(f"Trials run {self._allocation}, in this process")
        threads = users_threads()
        runner = Runner(store, lambda condition: inputs[condition].train.dataset, None, threads)
        with contextlib.ExitStack() as stack:
            stack.enter_context(using_threads(threads or self._allocation.cpus))
            stack.enter_context(scheduler.running(self._allocation))
            self._callback.searching(scheduler.progress())
            while pack := scheduler.next_pack():
                scheduler.end_late_trials()
                while pack := list(filter(scheduler.is_open, pack)):
                    check_lease()
                    self._advance(runner, scheduler, pack)
                    scheduler.tracker.note()
                    self._callback.searching(scheduler.progress())

    def _advance(self, runner: Runner, scheduler: Scheduler, pack: list[TrialSpec]) -> None:
        scheduler.note_heartbeats(spec.trial for spec in pack)
        try:
            with _interrupted_when_late(scheduler, pack):
                allocation = scheduler.allocation_of(pack[0])
                updates = runner.advance(pack, allocation, scheduler.seconds_allowed)
        except _Late:
            scheduler.end_late_trials()
        else:
            scheduler.receive_all(updates)


@contextlib.contextmanager
def _interrupted_when_late(scheduler: Scheduler, pack: list[TrialSpec]) -> Iterator[None]:
    """Raise _Late from a timer signal if the trial hangs. On Ray, its worker is killed instead."""
    seen = beats()

    def look(*_: object) -> None:
        nonlocal seen
        is_in_a_debugger = sys.gettrace() is not None
        if seen != (seen := beats()) or is_in_a_debugger:
            scheduler.note_heartbeats(spec.trial for spec in pack)
        if not is_in_a_debugger and all(map(scheduler.is_late, pack)):
            raise _Late

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or not hasattr(signal, "setitimer") or any(signal.getitimer(signal.ITIMER_REAL)):
        yield
        return
    before = signal.signal(signal.SIGALRM, look)
    signal.setitimer(signal.ITIMER_REAL, 1, 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
