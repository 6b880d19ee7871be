"""Runs trials one after another in a warm worker: a Tune actor, or a member of a Train group."""

import contextlib
import gc
import io
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import ray
import safetensors.torch
import torch

from orchestration.allocation import Allocation
from orchestration.jobs import Job, Report, describe_error
from orchestration.threads import use_threads
from results import layout
from results.store import WORKERS_OUTAGE_SECONDS, Store
from training.allocator import keep_freed_memory
from training.atomic_files import DiskFull
from training.data.dataset import Dataset
from training.data.disk_array import DiskArray
from training.device_data import DeviceData
from training.devices import is_out_of_memory
from training.distributed import Team
from training.observation import Diverged
from training.plugins import Plugins
from training.trial import Trial

REPORT_SECONDS = 5.0


@dataclass(frozen=True)
class Workplace:
    """What all trials of a run share."""

    out: str
    datasets: list[ray.ObjectRef]
    """One for each condition, in Ray's shared memory."""

    plugins: Plugins
    folder: Path = field(default_factory=Path.cwd)
    """The driver's working folder, to which paths in the settings are relative."""


class Runner:
    def __init__(self, workplace: Workplace, allocation: Allocation, team: Team) -> None:
        use_threads(allocation.cpus)
        if workplace.folder.is_dir():
            os.chdir(workplace.folder)
        workplace.plugins.install()
        keep_freed_memory()
        torch.backends.cudnn.benchmark = True  # A trial's batches all have one shape.
        self._workplace = workplace
        self._card_share = allocation.gpus
        self._team = team
        self._store = Store(workplace.out)
        self._store.wait_out_outages(WORKERS_OUTAGE_SECONDS)
        self._data: dict[ray.ObjectRef, DeviceData] = {}
        self._streamed: dict[ray.ObjectRef, Dataset] = {}
        """Held while other conditions take their turns, or the fetched shards would be deleted."""
        self._trials: dict[int, _RunningTrial] = {}
        self._has_frozen = False

    def advance(self, job: Job, seconds_left: float) -> Report:
        """Train `job` a little further. Whatever goes wrong in it fails this trial alone."""
        began = time.monotonic()
        report = self._advance(job, began + seconds_left)
        if report.error:
            self._free_last_trial()  # At once, as the other trials on the card may be short too.
        return replace(report, stretch_seconds=time.monotonic() - began)

    def _advance(self, job: Job, deadline: float) -> Report:
        if job.trial not in self._trials:
            self._free_last_trial()
            data = partial(self._data_for, job)
            self._trials[job.trial] = _RunningTrial(job, data, self._team, self._store)
        try:
            return self._trials[job.trial].advance(deadline)
        except ray.exceptions.RayError:
            raise  # The data could not be fetched, and Tune tries the trial again.
        except DiskFull as error:
            return Report(stop_cause=str(error), left_workers_in_step=False)
        except Exception as error:
            if is_out_of_memory(error):
                self._data.clear()
            return replace(
                self._trials[job.trial].report(),
                error=describe_error(error),
                left_workers_in_step=isinstance(error, Diverged),
            )

    def _free_last_trial(self) -> None:
        if not self._trials:
            return
        self._trials.clear()
        gc.collect()
        if not self._has_frozen:
            gc.freeze()  # What has been imported need not be gone through after every trial.
            self._has_frozen = True
        if self._team.device.type == "cuda":
            torch.cuda.empty_cache()  # Other trials may share the card.

    def _data_for(self, job: Job) -> DeviceData:
        shared = self._workplace.datasets[job.condition]
        if shared not in self._data:
            self._data.clear()
            dataset = self._streamed[shared] if shared in self._streamed else ray.get(shared)
            if isinstance(dataset.x, DiskArray):
                self._streamed[shared] = dataset
            self._data[shared] = DeviceData(dataset, self._team.device, self._card_share)
        return self._data[shared]


class _RunningTrial:
    """A trial with its clock, its checkpoints and its final weights."""

    def __init__(self, job: Job, data: Callable[[], DeviceData], team: Team, store: Store) -> None:
        self._job = job
        self._data = data
        self._team = team
        self._store = store
        self._trial: Trial | None = None
        self._started = self._saved = time.monotonic()

    def advance(self, deadline: float) -> Report:
        # Taken now and not before the last report, which the driver must not miss: a trial
        # restored from here has been judged on all that it did so far.
        checkpoint = self._checkpoint_if_due(self._trial) if self._trial else None
        trial = self._trial = self._trial or self._restored()
        spare = self._seconds_to_spare(trial, deadline)
        with self._writing(checkpoint):
            trial.advance(min(REPORT_SECONDS, spare), spare)
        is_late = self._seconds_to_spare(trial, deadline) <= 0
        out_of_time = not trial.finished and self._team.leader_says(is_late)
        if out_of_time:
            trial.evaluate()
        if (trial.finished or out_of_time) and self._team.leads:
            weights = {name: t.cpu().contiguous() for name, t in trial.method.state_dict().items()}
            self._store.write(layout.weights_file(self._job.trial), safetensors.torch.save(weights))
        return replace(self.report(), out_of_time=out_of_time and not trial.finished)

    def report(self) -> Report:
        seconds = time.monotonic() - self._started
        if self._trial is None or not (history := self._trial.history):
            return Report(seconds=seconds)
        assignments = self._trial.assignments if "objective" in history[-1] else None
        return Report(history, self._trial.progress, seconds, assignments)

    def _seconds_to_spare(self, trial: Trial, deadline: float) -> float:
        """Until it is too late to begin another epoch."""
        now = time.monotonic()
        per_epoch = (now - self._started) / len(trial.history) if trial.history else 0
        return deadline - now - per_epoch

    def _restored(self) -> Trial:
        if not self._store.exists(layout.MANIFEST):  # A node that joined late was never checked.
            raise FileNotFoundError(f"This worker's node does not see {self._store.location}.")
        trial = Trial(self._job.recipe, self._data(), self._team)
        file = layout.checkpoint_file(self._job.trial)
        if self._store.exists(file):
            content = io.BytesIO(self._store.read(file))
            checkpoint = torch.load(content, map_location="cpu", weights_only=True)
            trial.load_state_dict(checkpoint["trial"])
            self._started -= checkpoint["seconds"]
        return trial

    def _checkpoint_if_due(self, trial: Trial) -> bytes | None:
        interval = self._job.recipe.settings.checkpoint_seconds
        if not self._team.leads or time.monotonic() - self._saved < interval:
            return None
        self._saved, content = time.monotonic(), io.BytesIO()
        torch.save({"trial": trial.state_dict(), "seconds": self._saved - self._started}, content)
        return content.getvalue()

    @contextlib.contextmanager
    def _writing(self, checkpoint: bytes | None) -> Iterator[None]:
        """Training goes on meanwhile, since a bucket takes seconds."""
        file = layout.checkpoint_file(self._job.trial)
        with ThreadPoolExecutor(1) as pool:
            writing = pool.submit(self._store.write, file, checkpoint) if checkpoint else None
            yield
            if writing:
                writing.result()
