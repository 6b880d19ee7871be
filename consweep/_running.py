"""Runs a sweep, for Python and for the command line."""

import os
from collections.abc import Mapping
from typing import Any

from consweep._errors import one_input_error
from consweep._progress import progress_display
from consweep._result import Result
from orchestration.driver import LoadSweep, run_sweep
from orchestration.follow_ups import starting_from
from orchestration.inputs.held_out import InMemory
from orchestration.stored_sweep import StoredSweep
from results.storage.manifest import IN_MEMORY
from results.storage.store import Store
from search_spaces.defaults import Defaults
from search_spaces.loading import SweepSource, load_sweep
from search_spaces.sweep import Sweep
from training.data.readers.reading import as_inputs, is_path


def run(
    sweep: SweepSource,
    *,
    data: Any = None,
    labels: Any = None,
    hints: Any = None,
    test: Any = None,
    test_labels: Any = None,
    clusters: int | str | None = None,
    trials: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    gpus: float | None = None,
    overrides: Mapping[str, Any] | None = None,
    start_from: str | os.PathLike[str] | None = None,
    address: str | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> Result:
    """Run a sweep, or resume the one in `out`, and return its tables.

    Args:
        sweep: A preset's name, the path of a sweep file, or a mapping with the file's keys.
        data: A path, an array, a tensor or a DataFrame; a list of them is several views.
        labels: A column's name, a file, "folders", or one label per sample. SCoRe trains on them,
            and they rank ACT's trials. For the clustering methods they only add scores.
        hints: The labels of a few rows, from which the answer is made: a column, a file, a
            DataFrame with `id` and `label`, or a Series or mapping from id to label.
        test: Held-out data, scored once the winner is chosen.
        test_labels: Like `labels`, for `test`.
        clusters: How many clusters to find, or a range such as "5-15" to choose from.
            `auto` can do without.
        trials: How many trials to search in each condition.
        seed: Decides the draws of the search and the trials' own seeds.
        workers: Processes per trial.
        gpus: GPUs per worker; a fraction packs several trials on a card.
        overrides: Dotted keys of the sweep file, or bare settings, with their values.
        start_from: Another sweep, whose best settings are tried first.
        address: A Ray cluster to join, or "none" to run the trials in this process, without Ray.
            By default a Ray that is initialised already is used and left running.
        out: A folder or URI. By default a folder under `runs/`.
        progress: Whether to show progress on standard error.

    Raises:
        InputError: The sweep, the data or `out` cannot be used.
        SweepFailed: In some condition, every trial failed or collapsed.
    """
    changes = named_overrides(
        clusters, trials, seed, workers, gpus, hints if is_path(hints) else None
    )
    locations, objects = sorted_inputs(data, labels, test, test_labels)
    if hints is not None and not is_path(hints):
        locations["data.hints"], objects["hints"] = None, hints
    load = sweep_loader(sweep, {**locations, **changes, **(overrides or {})}, start_from)
    return run_loaded(load, InMemory(**objects), out, address, progress)


def sweep_loader(
    source: SweepSource, overrides: dict[str, Any], start_from: str | os.PathLike[str] | None
) -> LoadSweep:
    def load(defaults: Defaults | None) -> Sweep:
        sweep = load_sweep(source, overrides, defaults)
        if start_from is None:
            return sweep
        first = starting_from(StoredSweep(Store(start_from)), sweep)
        return load_sweep(source, overrides | first, defaults)

    return load


def run_loaded(
    load: LoadSweep,
    given: InMemory,
    out: str | os.PathLike[str] | None,
    address: str | None,
    progress: bool,
) -> Result:
    with one_input_error(), progress_display(progress) as callback:
        return Result(run_sweep(load, given, out, address, callback).location)


def named_overrides(
    clusters: int | str | None,
    trials: int | None,
    seed: int | None,
    workers: int | None,
    gpus: float | None,
    hints: str | os.PathLike[str] | None,
) -> dict[str, Any]:
    named = {
        "data.clusters": clusters,
        "data.hints": None if hints is None else os.fspath(hints),
        "budget.trials": trials,
        "seed": seed,
        "resources.workers": workers,
        "resources.gpus": gpus,
    }
    return {key: value for key, value in named.items() if value is not None}


def sorted_inputs(
    data: Any, labels: Any, test: Any, test_labels: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return what can be written in the sweep file, and the objects that cannot."""
    locations: dict[str, Any] = {}
    objects: dict[str, Any] = {}
    for name, key, value in (("data", "data.path", data), ("test", "data.test", test)):
        if value is not None and all(map(is_path, as_inputs(value))):
            locations[key] = [os.fspath(path) for path in as_inputs(value)]
        elif value is not None:
            locations[key], objects[name] = IN_MEMORY, value
    for name, value in (("labels", labels), ("test_labels", test_labels)):
        if is_path(value):
            locations[f"data.{name}"] = os.fspath(value)
        elif value is not None:
            locations[f"data.{name}"], objects[name] = None, value
    return locations, objects
