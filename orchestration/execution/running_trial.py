"""One trial in a runner: its time, its checkpoints, its weights and its updates."""

import io
import time
from dataclasses import replace

import numpy as np
import safetensors.torch
import torch

from orchestration.errors import describe_error, whole_traceback
from orchestration.search.spec import TrialSpec, TrialUpdate
from results.storage import layout
from results.storage.store import Store
from results.tables.parquet import Row
from training.core.atomic_files import DiskFull
from training.core.dataset import Dataset
from training.learning.device_data import DeviceData
from training.learning.distributed import WorkerGroup
from training.selection.named_objectives import objective_named
from training.selection.objectives import Outcome
from training.selection.observation import Diverged
from training.trials.fit_trial import FitTrial
from training.trials.trial import Trial, start_trial


class RunningTrial:
    def __init__(self, spec: TrialSpec, store: Store, group: WorkerGroup) -> None:
        self.spec = spec
        self._store = store
        self._group = group
        self.trial: Trial | FitTrial | None = None
        """None until it is restored, and once it has failed."""
        self.seconds = self.cpu_seconds = 0.0
        self._dataset: Dataset | None = None
        self._saved = time.monotonic()

    def restore(self, data: DeviceData) -> None:
        """From its checkpoint, or else from its start."""
        if not self._store.exists(layout.MANIFEST):  # A node that joined late was never checked.
            raise FileNotFoundError(f"This worker's node does not see {self._store.location}.")
        trial = start_trial(self.spec.recipe, data, self._group)
        file = layout.checkpoint_file(self.spec.trial)
        if isinstance(trial, Trial) and self._store.exists(file):
            content = io.BytesIO(self._store.read(file))
            checkpoint = torch.load(content, map_location="cpu", weights_only=True)
            trial.load_state_dict(checkpoint["trial"])
            self.seconds = max(self.seconds, checkpoint["seconds"])
            self.cpu_seconds = max(self.cpu_seconds, checkpoint.get("cpu_seconds", 0.0))
        self.trial, self._dataset = trial, data.dataset

    def checkpoint_if_due(self) -> bytes | None:
        trial, now = self.trial, time.monotonic()
        if not isinstance(trial, Trial) or not self._group.leads:
            return None
        if now - self._saved < trial.method.settings.checkpoint_seconds:
            return None
        self._saved, content = now, io.BytesIO()
        times = {"seconds": self.seconds, "cpu_seconds": self.cpu_seconds}
        torch.save({"trial": trial.state_dict(), **times}, content)
        return content.getvalue()

    def end_of_stretch(self, *, is_late: bool) -> TrialUpdate:
        trial = self.trial
        assert trial is not None
        out_of_time = not trial.finished and self._group.leader_says(is_late)
        is_scored = self._group.size == 1 and "objective" in trial.history[-1]
        if out_of_time and isinstance(trial, Trial) and (trial.is_ahead or not is_scored):
            trial.evaluate()
        if "objective" in trial.history[-1] and trial.assignments is not None:
            trial.history[-1] |= self._own_scores(trial.assignments, trial.finished or out_of_time)
        if (trial.finished or out_of_time) and self._group.leads:
            weights = {name: t.cpu().contiguous() for name, t in trial.method.state_dict().items()}
            self._store.write(layout.weights_file(self.spec.trial), safetensors.torch.save(weights))
        return replace(self._update(), out_of_time=out_of_time and not trial.finished)

    def _own_scores(self, assignments: np.ndarray, is_last: bool) -> Row:
        """Those that the search wants beside the trial's evaluation."""
        spec = self.spec
        assert self._dataset is not None
        outcome = Outcome(assignments, self._dataset.without_labels, spec.clusters, {})
        scores = {
            n: float(objective_named(n).score(outcome) or 0) for n in spec.further_scores if is_last
        }
        return scores | (
            {"hint_acc": spec.steering.hint_acc(assignments)} if spec.steering.hints else {}
        )

    def failure(self, error: Exception) -> TrialUpdate:
        if isinstance(error, DiskFull):
            return TrialUpdate(stop_cause=str(error), left_workers_in_step=False)
        update, self.trial = self._update(), None
        return replace(
            update,
            error=describe_error(error),
            traceback=whole_traceback(error),
            left_workers_in_step=isinstance(error, Diverged),
        )

    def _update(self) -> TrialUpdate:
        trial = self.trial
        if not trial or not trial.history:
            return TrialUpdate()
        assignments = trial.assignments if "objective" in trial.history[-1] else None
        saved = getattr(trial.method, "encoder", trial.method)  # A detector is saved whole.
        weights = sum(each.numel() for each in saved.parameters())
        return TrialUpdate(
            trial.history[:], trial.progress, assignments=assignments, parameters=weights
        )
