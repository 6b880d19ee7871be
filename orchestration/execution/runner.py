"""Runs trials in a warm process, one pack after another. Most packs on a CPU are of one trial."""

import contextlib
import gc
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import torch

from orchestration.cluster.allocation import Allocation
from orchestration.execution.fuser import Fuser
from orchestration.execution.running_trial import RunningTrial
from orchestration.search.spec import TrialSpec, TrialUpdate
from orchestration.threads import using_threads_that_pay
from results.storage import layout
from results.storage.store import Store
from training.core.dataset import Dataset
from training.core.devices import is_out_of_memory
from training.learning.device_data import DeviceData
from training.learning.distributed import WorkerGroup
from training.trials.trial import Trial

UPDATE_SECONDS = 5.0

Updates = dict[int, TrialUpdate]
"""By the trial's number."""


class Runner:
    """Holds the current trials, and keeps their data on the device for the next."""

    def __init__(
        self,
        store: Store,
        dataset_of: Callable[[int], Dataset],
        group: WorkerGroup | None = None,
        threads: int | None = None,
    ) -> None:
        """`dataset_of` takes a condition's number. `group` is for a trial of several workers.

        `threads` is the user's own number. Without one, a trial takes as many CPUs as pay.
        """
        self._store = store
        self._dataset_of = dataset_of
        self._group = group
        self._users_threads = threads
        self._fuser = Fuser()
        self._data: DeviceData | None = None
        self._pack: dict[int, RunningTrial] = {}
        self._updates: Updates = {}
        """Of this stretch, so far."""
        self._counted_at = self._cpu_at_start = 0.0

    def advance(
        self, specs: Sequence[TrialSpec], allocation: Allocation, seconds_left: float
    ) -> Updates:
        """Train a pack a little further. Whatever goes wrong in a trial fails it alone."""
        began, dataset = time.monotonic(), self._dataset_of(specs[0].condition)
        device = torch.device("cuda", 0) if allocation.gpus else torch.device("cpu")
        group, deadline = self._group or WorkerGroup(device=device), began + seconds_left
        self._cpu_at_start = time.process_time()
        self._hold(specs, group, began)
        with self._writing_checkpoints(), contextlib.ExitStack() as stack:
            self._restore(dataset, group.device, allocation.gpus)
            if not self._users_threads:
                stack.enter_context(self._threads(allocation.cpus, dataset))
            while not self._train_fused(deadline):
                for running in self._unreported:
                    running.trial = None
                self._free_memory()
                self._restore(dataset, group.device, allocation.gpus)
            self._advance_each(deadline)
        is_late = self._spare(deadline) <= 0
        for running in self._unreported:
            with self._failing_alone(running):
                self._updates[running.spec.trial] = running.end_of_stretch(is_late=is_late)
        if any(update.error for update in self._updates.values()):
            self._free_memory()  # At once, as the other trials on the card may be short too.
        return self._timed_updates(began)

    @property
    def _unreported(self) -> list[RunningTrial]:
        return [running for number, running in self._pack.items() if number not in self._updates]

    def _hold(self, specs: Sequence[TrialSpec], group: WorkerGroup, now: float) -> None:
        kept = {spec.trial: self._pack[spec.trial] for spec in specs if spec.trial in self._pack}
        if not kept:
            self._fuser, self._counted_at = Fuser(), now
        has_dropped, self._updates = len(kept) < len(self._pack), {}
        self._pack = {
            s.trial: kept.get(s.trial) or RunningTrial(s, self._store, group) for s in specs
        }
        if has_dropped and group.device.type != "cpu":
            self._free_memory()

    @contextlib.contextmanager
    def _failing_alone(self, running: RunningTrial) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._data = None if is_out_of_memory(error) else self._data
            self._updates[running.spec.trial] = running.failure(error)

    @contextlib.contextmanager
    def _writing_checkpoints(self) -> Iterator[None]:
        """Training goes on while a bucket takes its seconds.

        They are taken now and not before the last update, which the driver must not miss: a trial
        that is restored from here has been judged on all that it did so far.
        """
        writes = {}
        with ThreadPoolExecutor(1) as pool:
            for number, running in self._pack.items():
                with self._failing_alone(running):
                    if content := running.checkpoint_if_due():
                        file = layout.checkpoint_file(number)
                        writes[running] = pool.submit(self._store.write, file, content)
            yield
        for running, write in writes.items():
            with self._failing_alone(running):
                write.result()

    def _restore(self, dataset: Dataset, device: torch.device, card_share: float) -> None:
        for running in (running for running in self._unreported if running.trial is None):
            with self._failing_alone(running):
                if not (
                    self._data and self._data.dataset is dataset and self._data.device == device
                ):
                    self._data = None  # Free the card before more is copied to it.
                    self._data = DeviceData(dataset, device, card_share)
                running.restore(self._data)

    def _threads(self, cpus: int, dataset: Dataset) -> contextlib.AbstractContextManager[None]:
        methods = [running.trial.method for running in self._unreported if running.trial]
        return using_threads_that_pay(cpus, dataset, methods)

    def _train_fused(self, deadline: float) -> bool:
        trials = [each.trial for each in self._unreported if isinstance(each.trial, Trial)]
        return self._fuser.train(trials, min(UPDATE_SECONDS, self._spare(deadline)))

    def _advance_each(self, deadline: float) -> None:
        """Those that were fused need only be scored. The others train by themselves."""
        for running in self._unreported:
            with self._failing_alone(running):
                assert running.trial is not None
                if len(self._pack) == 1:
                    spare = self._spare(deadline)
                    running.trial.advance(min(UPDATE_SECONDS, spare), spare)
                else:  # With no time to spare, none gets ahead of the others while it is scored.
                    is_fused = isinstance(running.trial, Trial) and running.trial.is_ahead
                    seconds = min(UPDATE_SECONDS, self._spare(deadline)) / len(self._pack)
                    running.trial.advance(0 if is_fused else seconds, 0)

    def _spare(self, deadline: float) -> float:
        """Seconds until it is too late to begin another epoch."""
        now, pack = time.monotonic(), self._pack.values()
        spent = sum(running.seconds for running in pack) + now - self._counted_at
        epochs = max((len(running.trial.history) for running in pack if running.trial), default=0)
        return deadline - now - (spent / epochs if epochs else 0)

    def _timed_updates(self, began: float) -> Updates:
        """The pack's time is divided equally among its trials."""
        now, size = time.monotonic(), len(self._pack)
        for running in self._pack.values():
            running.seconds += (now - self._counted_at) / size
            running.cpu_seconds += (time.process_time() - self._cpu_at_start) / size
        self._counted_at = now
        return {
            number: replace(
                update,
                seconds=self._pack[number].seconds,
                cpu_seconds=self._pack[number].cpu_seconds,
                stretch_seconds=(now - began) / size,
                why_alone=self._fuser.why_alone,
            )
            for number, update in self._updates.items()
        }

    def _free_memory(self) -> None:
        gc.collect()
        torch.cuda.empty_cache()  # Other trials may share the card.
