"""A Runner in a Ray actor. It takes its deadline from the coordinator, and sends heartbeats."""

import os
import pickle
import threading
import time
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import ray
import torch

from orchestration.cluster.allocation import Allocation
from orchestration.cluster.worker_setup import set_up_worker, unusable_gpu
from orchestration.execution.runner import Runner, Updates
from orchestration.search.spec import TrialSpec, TrialUpdate
from results.storage.store import WORKERS_OUTAGE_SECONDS, Store
from training.core.dataset import Dataset
from training.core.disk_array import DiskArray
from training.core.plugins import Plugins
from training.learning.distributed import WorkerGroup
from training.learning.heartbeat import beats

HEARTBEAT_SECONDS = 2.0


@dataclass(frozen=True)
class TrialContext:
    """What all trials of a run share."""

    out: str
    datasets: list[ray.ObjectRef]
    """One for each condition, in Ray's object store."""

    plugins: Plugins
    threads: int | None
    """The user's own number, which holds only on their machine."""

    folder: Path = field(default_factory=Path.cwd)
    """The driver's working folder, to which paths in the settings are relative."""


class RayWorker:
    """Sets up a Ray actor's process for training, and runs the trials that it is sent."""

    def __init__(
        self,
        coordinator: Any,
        context: TrialContext,
        allocation: Allocation,
        group: WorkerGroup | None = None,
    ) -> None:
        if context.folder.is_dir():
            os.chdir(context.folder)
        set_up_worker(context.threads or allocation.cpus, context.plugins)
        torch.backends.cudnn.benchmark = True  # A trial's batches all have one shape.
        store = Store(context.out)
        store.wait_out_outages(WORKERS_OUTAGE_SECONDS)
        self._coordinator = coordinator
        # As a handle, it would make the coordinator import this actor's class, and with it torch.
        self._actor = pickle.dumps(ray.get_runtime_context().current_actor)
        self._allocation = allocation
        self._runner = Runner(store, SharedDatasets(context.datasets), group, context.threads)
        self._trials: list[int] = []
        threading.Thread(target=self._send_heartbeats, daemon=True).start()

    def advance(self, pack: list[TrialSpec]) -> Updates:
        beginning = self._coordinator.begin_stretch.remote([s.trial for s in pack], self._actor)
        seconds_left, self._trials = ray.get(beginning)
        wanted = [spec for spec in pack if spec.trial in self._trials]
        return self._runner.advance(wanted, self._allocation, seconds_left)

    def _send_heartbeats(self) -> None:
        """An epoch can take hours, so the updates alone cannot show that a trial is alive."""
        sent = beats()
        while True:
            time.sleep(HEARTBEAT_SECONDS)
            if sent != (sent := beats()):
                self._coordinator.beat.remote(self._trials)


class SharedDatasets:
    """Fetches a condition's data. Streamed data is held on to, or its shards would be deleted."""

    def __init__(self, references: list[ray.ObjectRef]) -> None:
        self._references = references
        self._held: dict[ray.ObjectRef, Dataset] = {}

    def __call__(self, condition: int) -> Dataset:
        if (reference := self._references[condition]) not in self._held:
            self._held = {
                k: held for k, held in self._held.items() if isinstance(held.x, DiskArray)
            }
            self._held[reference] = ray.get(reference)
        return self._held[reference]


@cache
def gpu_failure(allocation: Allocation) -> TrialUpdate | None:
    """An update that stops the sweep, if this worker was given a GPU that torch cannot use."""
    cause = unusable_gpu() if allocation.gpus else None
    return TrialUpdate(stop_cause=cause, left_workers_in_step=False) if cause else None
