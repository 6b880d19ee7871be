"""Adapts the Scheduler to Tune's searcher, trial scheduler and callback. Tune's trial is a pack."""

import contextlib
import math
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from orchestration.cluster.nodes import Cluster
from orchestration.cluster.ray_internals import stop_trials, without_tunes_census
from orchestration.environment import variables
from orchestration.errors import describe_error
from orchestration.execution.coordinator import open_coordinator
from orchestration.execution.ray_worker import TrialContext
from orchestration.execution.trainable import (
    ALLOCATION,
    COORDINATOR,
    PACK,
    UPDATES,
    TrialActor,
    pack_in,
)
from orchestration.search.scheduler import Scheduler
from training.core.errors import SweepFailed

TICK_SECONDS = 0.25
COORDINATING_SECONDS = 1.0
"""How often the coordinator is asked. Each call costs the machine about 10 ms."""

_TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output prints a banner even when told to be silent.
    "RAY_CHDIR_TO_TRIAL_DIR": "0",  # Or a worker would lose the job's folder, and relative paths.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_FORCE_TRIAL_CLEANUP_S": "5",
    # The tables are the record, so Tune's own snapshots are never read.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
}


def run_on_tune(
    scheduler: Scheduler, context: TrialContext, cluster: Cluster, tick: Callable[[], None]
) -> None:
    """`tick` is called a few times a second. If it raises, the trials are stopped."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(variables(**_TUNE_SETTINGS))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(without_tunes_census())
        stack.enter_context(_own_errors())
        deadline = time.time() + scheduler.seconds_allowed
        coordinator = stack.enter_context(open_coordinator(context, deadline))
        adapter = _UpdateScheduler(scheduler, ray.get_actor(coordinator))
        tune.run(
            TrialActor,
            config={COORDINATOR: coordinator},
            name="consweep",
            search_alg=_SpecSearcher(scheduler),
            scheduler=adapter,
            callbacks=[_Ticker(scheduler, adapter, cluster, ray.get_actor(coordinator), tick)],
            num_samples=-1,
            # This many may be pending too, so the autoscaler sees the demand of them all.
            max_concurrent_trials=scheduler.allocation.concurrent,
            reuse_actors=True,
            max_failures=-1,  # The scheduler decides, because the loss of a node does not count.
            raise_on_failed_trial=False,
            storage_path=stack.enter_context(tempfile.TemporaryDirectory(prefix="consweep-")),
            trial_dirname_creator=lambda trial: trial.trial_id,
            verbose=0,
        )


@contextlib.contextmanager
def _own_errors() -> Iterator[None]:
    """Tune wraps what a scheduler raises, such as the error from a full disk."""
    try:
        yield
    except tune.TuneError as error:
        if isinstance(error.__context__, OSError | SweepFailed):
            raise error.__context__ from None
        raise


class _SpecSearcher(Searcher):
    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__()
        self._scheduler = scheduler

    def suggest(self, trial_id: str) -> Any:
        if pack := self._scheduler.next_pack():
            return {
                PACK: [spec.model_dump_json() for spec in pack],
                ALLOCATION: asdict(self._scheduler.allocation_of(pack[0])),
            }
        return None if self._scheduler.has_trials_to_start else Searcher.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """_UpdateScheduler has passed on the trial's last update already."""


class _UpdateScheduler(FIFOScheduler):
    def __init__(self, scheduler: Scheduler, coordinator: Any) -> None:
        super().__init__()
        self._scheduler = scheduler
        self._coordinator = coordinator
        self._controller: Any = None
        self.dying: set[int] = set()
        """Tune would hand a stopped trial's actor to the next, so it must see the death first."""

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._controller = tune_controller

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        self._scheduler.receive_all(dict(result[UPDATES]))
        return self.CONTINUE if self.narrow(trial) else self.STOP

    def narrow(self, trial: Trial) -> bool:
        """Tell the pack's worker which of its trials to train. Return whether there are any."""
        pack = pack_in(trial.config)
        wanted = [spec.trial for spec in self._scheduler.to_train(pack)]
        if 0 < len(wanted) < len(pack):
            ray.get(self._coordinator.narrow.remote(pack[0].trial, wanted))
        return bool(wanted)

    def stop_closed_trials(self) -> None:
        """Those that the scheduler has ended without a last update."""
        if self._controller:
            stop_trials(self._controller, self._is_closed)

    def _is_closed(self, trial: Trial) -> bool:
        pack = pack_in(trial.config)
        return not any(self._scheduler.is_open(s) or s.trial in self.dying for s in pack)


class _Ticker(tune.Callback):
    def __init__(
        self,
        scheduler: Scheduler,
        adapter: _UpdateScheduler,
        cluster: Cluster,
        coordinator: Any,
        tick: Callable[[], None],
    ) -> None:
        self._scheduler = scheduler
        self._adapter = adapter
        self._cluster = cluster
        self._coordinator = coordinator
        self._tick = tick
        self._ticked = self._coordinated = 0.0
        self._starting = [coordinator.__ray_ready__.remote()]

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        # Waiting here for the coordinator would keep Tune from starting the workers beside it.
        self._starting = self._starting and ray.wait(self._starting, timeout=0)[1]
        if not self._starting and time.monotonic() - self._ticked >= TICK_SECONDS:
            self._ticked = time.monotonic()
            if self._ticked - self._coordinated >= COORDINATING_SECONDS:
                self._coordinated = self._ticked
                self._coordinate()
            self._cluster.look()
            self._tick()
        self._adapter.stop_closed_trials()

    def _coordinate(self) -> None:
        self._take_heartbeats()
        for trial in self._scheduler.end_late_trials():
            self._adapter.dying.add(trial)
            self._coordinator.kill_worker_of.remote(trial)
        # Under a GPU budget it moves with the number of trials at work.
        if math.isfinite(seconds := self._scheduler.seconds_allowed):
            self._coordinator.set_deadline.remote(time.time() + seconds)

    def _take_heartbeats(self) -> None:
        self._scheduler.note_heartbeats(ray.get(self._coordinator.take_heartbeats.remote()))

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        del result[UPDATES]  # Tune would hold every trial's assignments until the end.

    def on_trial_recover(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        error = trial.get_pickled_error() or trial.get_error()
        cause = describe_error(getattr(error, "cause", None) or error or RuntimeError())
        self._cluster.look()
        self._take_heartbeats()  # Taken later, its last one would pass for a restart.
        pack = pack_in(trial.config)
        self._adapter.dying -= {spec.trial for spec in pack}
        for spec in self._scheduler.to_train(pack):
            self._scheduler.note_death(spec, cause, self._cluster.losses)
        self._adapter.narrow(trial)
