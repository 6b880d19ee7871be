"""Runs trials one after another in a warm process, with their checkpoints and weights."""

import gc
import io
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import safetensors.torch
import torch

from orchestration.cluster.allocation import Allocation
from orchestration.search.errors import describe_error, whole_traceback
from orchestration.search.spec import TrialSpec, TrialUpdate
from results.storage import layout
from results.storage.store import Store
from training.atomic_files import DiskFull
from training.data.dataset import Dataset
from training.devices import is_out_of_memory
from training.evaluation.observation import Diverged
from training.loop.device_data import DeviceData
from training.loop.distributed import WorkerGroup
from training.loop.fit_trial import FitTrial
from training.loop.trial import Trial, start_trial

UPDATE_SECONDS = 5.0


class Runner:
    """Holds the current trial, and keeps its data on the device for the next."""

    def __init__(
        self, store: Store, dataset_of: Callable[[int], Dataset], group: WorkerGroup | None = None
    ) -> None:
        """`dataset_of` takes a condition's number. `group` is for a trial of several workers."""
        self._store = store
        self._dataset_of = dataset_of
        self._group = group
        self._data: DeviceData | None = None
        self._number: int | None = None
        self._trial: Trial | FitTrial | None = None
        self._started = self._saved = 0.0
        self._has_frozen = False

    def advance(self, spec: TrialSpec, allocation: Allocation, seconds_left: float) -> TrialUpdate:
        """Train a little further. Whatever goes wrong in the trial fails it alone."""
        began, dataset = time.monotonic(), self._dataset_of(spec.condition)
        if spec.trial != self._number:
            self._free_trial()
            self._number, self._started, self._saved = spec.trial, began, began
        device = torch.device("cuda", 0) if allocation.gpus else torch.device("cpu")
        group = self._group or WorkerGroup(device=device)
        try:
            # Taken now and not before the last update, which the driver must not miss: a trial
            # that is restored from here has been judged on all that it did so far.
            checkpoint = self._checkpoint_if_due(group)
            self._trial = self._trial or self._restored(spec, dataset, allocation.gpus, group)
            update = self._train(self._trial, spec, group, checkpoint, began + seconds_left)
        except DiskFull as error:
            update = TrialUpdate(stop_cause=str(error), left_workers_in_step=False)
        except Exception as error:
            self._data = None if is_out_of_memory(error) else self._data
            in_step = isinstance(error, Diverged)
            update = self._update(
                error=describe_error(error),
                traceback=whole_traceback(error),
                left_workers_in_step=in_step,
            )
        if update.error:
            self._free_trial()  # At once, as the other trials on the card may be short too.
        return replace(update, stretch_seconds=time.monotonic() - began)

    def _train(
        self,
        trial: Trial | FitTrial,
        spec: TrialSpec,
        group: WorkerGroup,
        checkpoint: bytes | None,
        deadline: float,
    ) -> TrialUpdate:
        spare, file = self._seconds_to_spare(trial, deadline), layout.checkpoint_file(spec.trial)
        with ThreadPoolExecutor(1) as pool:  # Training goes on while a bucket takes its seconds.
            writing = pool.submit(self._store.write, file, checkpoint) if checkpoint else None
            trial.advance(min(UPDATE_SECONDS, spare), spare)
            if writing:
                writing.result()
        is_late = self._seconds_to_spare(trial, deadline) <= 0
        out_of_time = not trial.finished and group.leader_says(is_late)
        if out_of_time and isinstance(trial, Trial):
            trial.evaluate()
        if (trial.finished or out_of_time) and group.leads:
            weights = {name: t.cpu().contiguous() for name, t in trial.method.state_dict().items()}
            self._store.write(layout.weights_file(spec.trial), safetensors.torch.save(weights))
        return self._update(out_of_time=out_of_time and not trial.finished)

    def _update(self, **ending: bool | str) -> TrialUpdate:
        update, trial = TrialUpdate(seconds=time.monotonic() - self._started), self._trial
        if trial and trial.history:
            assignments = trial.assignments if "objective" in trial.history[-1] else None
            update = TrialUpdate(trial.history[:], trial.progress, update.seconds, assignments)
        return replace(update, **ending)  # type: ignore[arg-type]

    def _seconds_to_spare(self, trial: Trial | FitTrial, deadline: float) -> float:
        """Until it is too late to begin another epoch."""
        now = time.monotonic()
        per_epoch = (now - self._started) / len(trial.history) if trial.history else 0
        return deadline - now - per_epoch

    def _restored(
        self, spec: TrialSpec, dataset: Dataset, card_share: float, group: WorkerGroup
    ) -> Trial | FitTrial:
        if not self._store.exists(layout.MANIFEST):  # A node that joined late was never checked.
            raise FileNotFoundError(f"This worker's node does not see {self._store.location}.")
        if not (self._data and self._data.dataset is dataset and self._data.device == group.device):
            self._data = None  # Free the card before more is copied to it.
            self._data = DeviceData(dataset, group.device, card_share)
        trial, file = (
            start_trial(spec.recipe, self._data, group),
            layout.checkpoint_file(spec.trial),
        )
        if isinstance(trial, Trial) and self._store.exists(file):
            content = io.BytesIO(self._store.read(file))
            checkpoint = torch.load(content, map_location="cpu", weights_only=True)
            trial.load_state_dict(checkpoint["trial"])
            self._started -= checkpoint["seconds"]
        return trial

    def _checkpoint_if_due(self, group: WorkerGroup) -> bytes | None:
        trial, now = self._trial, time.monotonic()
        if not isinstance(trial, Trial) or not group.leads:
            return None
        if now - self._saved < trial.method.settings.checkpoint_seconds:
            return None
        self._saved, content = now, io.BytesIO()
        torch.save({"trial": trial.state_dict(), "seconds": now - self._started}, content)
        return content.getvalue()

    def _free_trial(self) -> None:
        if self._number is None:
            return
        self._trial = self._number = None
        gc.collect()
        if not self._has_frozen:
            gc.freeze()  # What has been imported need not be gone through after every trial.
            self._has_frozen = True
        torch.cuda.empty_cache()  # Other trials may share the card.
