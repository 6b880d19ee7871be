"""Runs one stored trial again, in this process, for debugging."""

from dataclasses import replace
from typing import Any

import torch

from orchestration.earlier import stored_schema
from orchestration.inputs.held_out import InMemory
from orchestration.inputs.loader import Known, load_inputs
from orchestration.progress import ProgressCallback
from orchestration.search.spec import TrialSpec
from orchestration.stored_sweep import StoredSweep, check_data_is_at_hand
from results.storage.manifest import IN_MEMORY
from results.tables.parquet import Row
from results.tables.words import score
from training.core.devices import best_device
from training.core.errors import InputError
from training.learning.device_data import DeviceData
from training.learning.distributed import WorkerGroup
from training.trials.fit_trial import FitTrial
from training.trials.trial import Trial, start_trial

SECONDS_PER_LINE = 5.0


def rerun_trial(
    stored: StoredSweep,
    number: int,
    locations: dict[str, Any],
    given: InMemory,
    callback: ProgressCallback,
) -> list[Row]:
    """Return its epochs. It is never pruned, and its own exception is not caught."""
    row, sweep = stored.trial(number), stored.sweep(locations)
    condition = sweep.conditions[row["condition"]]
    has_test_in_python = IN_MEMORY in condition.data.test  # A trial never sees its test split.
    unused: dict[str, Any] = {"hints": "none"} | ({"test": []} if has_test_in_python else {})
    needed = condition.data.model_copy(update=unused)
    alone = replace(sweep, conditions=[replace(condition, data=needed)])
    check_data_is_at_hand(alone, given)
    schemas = {condition.number: stored_schema(stored.store, stored.manifest, condition.number)}
    (data,) = load_inputs(alone, given, Known(stored.manifest, schemas), callback=callback)
    if data.train.fingerprint != stored.manifest.identity["the data"][condition.number]:
        raise InputError(f"The data is not what trial {number} saw. Give that with --data.")
    if sweep.file.resources.workers > 1:
        callback.note("The trial had several workers. Here it has one, so BatchNorm may differ.")
    info, space = stored.manifest.conditions[condition.number], condition.spaces[row["method"]]
    spec = TrialSpec.of_row(row, space, info.clusters, info.objective)
    if sweep.file.pruning and row["role"] == "search":
        spec.milestones = sweep.file.pruning.rungs
    device = best_device() if row["device"] == "gpu" else torch.device("cpu")
    with torch.random.fork_rng([0] if device.type == "cuda" else []):
        samples = DeviceData(data.train.dataset, device)
        return _finished(start_trial(spec.recipe, samples, WorkerGroup(device=device)), callback)


def _finished(trial: Trial | FitTrial, callback: ProgressCallback) -> list[Row]:
    while not trial.finished:
        trial.advance(SECONDS_PER_LINE)
        last = trial.history[-1]
        known = (name for name in ("loss", "objective") if last.get(name) is not None)
        values = ", ".join(f"{name} {score(last[name])}" for name in known)
        callback.note(f"Epoch {last['epoch']} ({last['stage']}): {values}")
    return trial.history
