"""What follows a first sweep: debugging a trial, retraining the winner, and ablations."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from consweep._errors import one_input_error
from consweep._progress import progress_display
from consweep._result import Result
from consweep._running import run_loaded, sorted_inputs
from orchestration.ablation import Ablation
from orchestration.follow_ups import Retraining
from orchestration.inputs.held_out import InMemory
from orchestration.rerun import rerun_trial
from orchestration.stored_sweep import StoredSweep
from results.storage.store import Store

if TYPE_CHECKING:
    from pandas import DataFrame

Location = str | os.PathLike[str]


def trial(
    stored: Location, number: int, *, data: Any = None, labels: Any = None, progress: bool = True
) -> "DataFrame":
    """Run a finished trial again in this process, with its seed, and return its epochs.

    Nothing is written, and the trial's own exception is raised. `data` and `labels` are needed
    only if they have moved, or were given in Python.
    """
    import pandas as pd

    locations, objects = sorted_inputs(data, labels, None, None)
    with one_input_error(), progress_display(progress, is_live=False) as callback:
        sweep = StoredSweep(Store(stored))
        return pd.DataFrame(rerun_trial(sweep, number, locations, InMemory(**objects), callback))


def retrain(
    stored: Location,
    *,
    out: Location,
    trial: int | None = None,
    condition: int | str | None = None,
    seeds: int = 5,
    overrides: Mapping[str, Any] | None = None,
    data: Any = None,
    labels: Any = None,
    test: Any = None,
    test_labels: Any = None,
    address: str | None = None,
    progress: bool = True,
) -> Result:
    """Train the winner, or `trial`, with fresh seeds, as a new sweep in `out`.

    Its `summary` has their mean and spread as the answer `repeats`, and their ensemble. The other
    arguments are those of `run`.
    """
    locations, objects = sorted_inputs(data, labels, test, test_labels)
    plan = retraining(stored, trial, condition, seeds, {**locations, **(overrides or {})})
    return run_loaded(plan.sweep, InMemory(**objects), out, address, progress)


def ablate(
    stored: Location,
    setting: str | Mapping[str, Sequence[Any]],
    values: Sequence[Any] = (),
    *,
    out: Location,
    trial: int | None = None,
    condition: int | str | Sequence[int | str] | None = None,
    seeds: int = 5,
    overrides: Mapping[str, Any] | None = None,
    data: Any = None,
    labels: Any = None,
    test: Any = None,
    test_labels: Any = None,
    address: str | None = None,
    progress: bool = True,
) -> Result:
    """As `retrain`, once for each value of a setting, with the same seeds for each.

    `setting` may map several settings to their values, and `condition` may be a list, or "all".
    The result's `differences` compares each value with the trial's own.
    """
    locations, objects = sorted_inputs(data, labels, test, test_labels)
    varied = {setting: values} if isinstance(setting, str) else setting
    plan = ablation(stored, varied, trial, condition, seeds, {**locations, **(overrides or {})})
    return run_loaded(plan.sweep, InMemory(**objects), out, address, progress)


def ablation(
    stored: Location,
    varied: Mapping[str, Sequence[Any]],
    trial: int | None,
    conditions: int | str | Sequence[int | str] | None,
    seeds: int,
    overrides: Mapping[str, Any],
) -> Ablation:
    with one_input_error():
        return Ablation.of(StoredSweep(Store(stored)), varied, trial, conditions, seeds, overrides)


def retraining(
    stored: Location,
    trial: int | None,
    condition: int | str | None,
    seeds: int,
    overrides: Mapping[str, Any],
) -> Retraining:
    with one_input_error():
        return Retraining.of(StoredSweep(Store(stored)), trial, condition, seeds, overrides)
