"""From timed trials to the time, memory and price of the whole sweep."""

import statistics
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import joblib
import numpy as np
import psutil
import torch

from orchestration.cluster.allocation import Allocation
from orchestration.cluster.capacity import Capacity
from orchestration.environment import silenced
from orchestration.errors import describe_error
from orchestration.estimating.prices import HourlyPrices
from orchestration.estimating.timing import TIMED_STEPS, TimedEpoch, timed_epochs
from orchestration.inputs.condition_input import ConditionInput
from orchestration.inputs.held_out import InMemory
from orchestration.inputs.loader import load_inputs
from orchestration.launching.cluster_file import ClusterFile
from orchestration.progress import ProgressCallback
from orchestration.search.pruner import Pruner
from orchestration.search.sampler import Sampler
from orchestration.threads import using_threads
from search_spaces.schema import Pruning
from search_spaces.sweep import Condition, Sweep, max_trials
from search_spaces.twins import trained_conditions
from training.core.devices import best_device
from training.core.errors import InputError, SweepFailed
from training.data.prepare.feature_executor import FeatureExecutor
from training.learning.device_data import DeviceData
from training.trials.recipe import Recipe

TIMED_TRIALS = 3
"""Of each entry under `methods`."""

TIMED_CONDITIONS = 4
SIMULATED_SEARCHES = 20
SCORE_NOISE = 0.5
"""How far a trial's score at a rung strays, against the spread among trials."""

FIXED_SECONDS = 20.0
"""Starting Python and Ray, and writing the report."""

ENSEMBLE_EVALUATIONS = 4
"""A condition's ensemble and model take about as long as so many of a trial's last epochs."""

NODE_SECONDS = 600.0
"""What a cloud's worker is paid for besides its trials: starting, and idling at the end."""

RAY_BYTES = 400e6


@dataclass(frozen=True)
class Estimate:
    """What a sweep is expected to take, from its start to its report."""

    seconds: float
    memory_bytes: float
    """Of all processes on this machine, or of one trial on a cluster."""

    gpu_memory_bytes: float | None
    """Of one trial, if it was timed on a GPU."""

    gpu_hours: float
    dollars: float | None
    """Given with a cloud's cluster file."""

    assumptions: list[str]


@dataclass(frozen=True)
class _Work:
    trial_seconds: float
    gpu_trial_seconds: float
    """The part of the trials that would be given a GPU."""

    ensemble_seconds: float


def estimate_sweep(
    sweep: Sweep,
    given: InMemory,
    cluster: ClusterFile | None,
    prices: Mapping[str, float],
    callback: ProgressCallback,
) -> Estimate:
    device = torch.device("cpu") if sweep.file.resources.gpus == 0 else best_device()
    trials = sum(condition.trials + sweep.file.repeats for condition in trained_conditions(sweep))
    allocation = Allocation.of(sweep.file.resources, _capacity(cluster, device), trials)
    is_paid = cluster is not None and cluster.is_in_a_cloud
    hourly = HourlyPrices.of(cluster.config, allocation, prices) if cluster and is_paid else None

    began = time.monotonic()
    inputs = load_inputs(sweep, given, None, FeatureExecutor(device), callback)
    preparing = time.monotonic() - began
    with silenced("optuna"), using_threads(min(allocation.cpus, joblib.cpu_count())):
        work = _work_of_all(sweep, inputs, device, callback)

    allowed = _share_in_budget(sweep, work, allocation)
    searching = allowed * work.trial_seconds / allocation.workers / allocation.concurrent
    seconds = FIXED_SECONDS + preparing + searching + work.ensemble_seconds
    dollars = None
    if hourly:
        seconds += NODE_SECONDS / 2
        of_trials = hourly.trial * allocation.concurrent * (searching + NODE_SECONDS)
        dollars = (hourly.head * seconds + of_trials) / 3600
    process = psutil.Process().memory_info().rss
    driver, workers = _private_bytes(), allocation.concurrent * allocation.workers
    of_all = RAY_BYTES + (1 + workers) * driver
    return Estimate(
        seconds=seconds,
        memory_bytes=process if cluster else of_all,
        gpu_memory_bytes=torch.cuda.max_memory_allocated() if device.type == "cuda" else None,
        gpu_hours=allowed * work.gpu_trial_seconds * allocation.gpus / 3600,
        dollars=dollars,
        assumptions=list(_assumptions(sweep, allocation, device, allowed, hourly)),
    )


def _private_bytes() -> int:
    return psutil.Process().memory_full_info().uss


def _capacity(cluster: ClusterFile | None, device: torch.device) -> Capacity:
    gpus = torch.cuda.device_count() if device.type == "cuda" else 0
    here = {"CPU": joblib.cpu_count(), "GPU": gpus}
    if cluster is None:
        return Capacity([here])
    head = cluster.config["available_node_types"][cluster.config["head_node_type"]]
    capacity = Capacity.of(cluster.config, head.get("resources", {}), [])
    if not capacity.max_of("CPU"):
        raise InputError(
            f"{cluster.path} does not say what its machines have. Give each node type its "
            "`resources`, or run the estimate on one of them, without --cluster."
        )
    return capacity


def _work_of_all(
    sweep: Sweep, inputs: list[ConditionInput], device: torch.device, callback: ProgressCallback
) -> _Work:
    trained = [condition.number for condition in trained_conditions(sweep)]
    count, timed = (
        len(trained),
        sorted(np.random.default_rng(0).permutation(trained)[:TIMED_CONDITIONS]),
    )
    with torch.random.fork_rng([0] if device.type == "cuda" else []):
        works = [_work_of(sweep, sweep.conditions[n], inputs[n], device, callback) for n in timed]
    return _Work(*(count * np.mean([list(vars(work).values()) for work in works], axis=0)).tolist())


def _work_of(
    sweep: Sweep,
    condition: Condition,
    data: ConditionInput,
    device: torch.device,
    callback: ProgressCallback,
) -> _Work:
    evenly = sweep.file.model_copy(update={"sampler": "qmc", "portfolio": False})
    samples, sampler = DeviceData(data.train.dataset, device), Sampler(condition, data, evenly)
    pruning = sweep.file.pruning
    seconds, on_gpus, last_epochs = 0.0, 0.0, []
    whole: list[float] = []
    for method, count in _trials_by_method(sweep, data).items():
        callback.working(f"Timing {method}")
        space, failures = condition.spaces[method], []
        timings: list[list[TimedEpoch]] = []
        for position in range(min(count, TIMED_TRIALS)):
            settings = sampler.propose(position, position, method).settings
            rungs = pruning.rungs if pruning else ()
            recipe = Recipe(
                space.implementation, settings, data.clusters, data.objective.name, position, rungs
            )
            try:
                timings.append(_timed(recipe, samples, warms_up=not timings and not whole))
            except Exception as error:
                failures.append(f"A trial of {method} failed: {describe_error(error)}")
        if not timings:
            raise SweepFailed(failures[0])
        for failure in failures[:1]:
            callback.note(f"Warning: {failure}")
        own = _seconds_of_search(timings, count, pruning)
        seconds, on_gpus = seconds + own, on_gpus + own * settings.needs_gpu
        whole += [sum(epoch.seconds for epoch in epochs) for epochs in timings]
        last_epochs += [epochs[-1].seconds for epochs in timings]
    repeats = sweep.file.repeats * statistics.mean(whole)
    ensemble = ENSEMBLE_EVALUATIONS * statistics.mean(last_epochs)
    return _Work(seconds + repeats, on_gpus + repeats * (on_gpus > 0), ensemble)


def _timed(recipe: Recipe, data: DeviceData, *, warms_up: bool) -> list[TimedEpoch]:
    """A process's first trial pays for imports and caches."""
    return [timed_epochs(recipe, data) for _ in range(1 + warms_up)][-1]


def _trials_by_method(sweep: Sweep, data: ConditionInput) -> Counter[str]:
    left, counts = max_trials(sweep.file.budget.trials, data.pool), Counter[str]()
    for space in data.pool:
        counts[space.method] = min(space.quota or 0, left)
        left -= counts[space.method]
    competing = [space.method for space in data.pool if space.quota is None]
    counts.update(competing[n % len(competing)] for n in range(left if competing else 0))
    return +counts


def _seconds_of_search(
    timings: list[list[TimedEpoch]], trials: int, pruning: Pruning | None
) -> float:
    """The real pruner judges made-up scores, in which later trials are no better."""
    if pruning is None:
        return trials * statistics.mean(sum(e.seconds for e in epochs) for epochs in timings)
    random, seconds = np.random.default_rng(0), 0.0
    searches = max(1, min(SIMULATED_SEARCHES, 1000 // trials))
    for _ in range(searches):
        pruner = Pruner(pruning)
        for trial in range(trials):
            quality, history = random.normal(), []
            for epoch in timings[trial % len(timings)]:
                seconds += epoch.seconds
                if epoch.is_evaluated:
                    score = quality + SCORE_NOISE * random.normal()
                    history.append({**vars(epoch), "objective": score})
                    if not pruner.admits(trial, 0, "", history):
                        break
    return seconds / searches


def _share_in_budget(sweep: Sweep, work: _Work, allocation: Allocation) -> float:
    budget, shares = sweep.file.budget, [1.0]
    if budget.minutes:
        width = allocation.concurrent * allocation.workers
        shares.append(60 * budget.minutes * width / work.trial_seconds)
    if budget.gpu_hours and (gpu_seconds := work.gpu_trial_seconds * allocation.gpus):
        shares.append(3600 * budget.gpu_hours / gpu_seconds)
    return min(shares)


def _assumptions(
    sweep: Sweep,
    allocation: Allocation,
    device: torch.device,
    allowed: float,
    hourly: HourlyPrices | None,
) -> Iterator[str]:
    here = torch.cuda.get_device_name() if device.type == "cuda" else "this machine's CPU"
    yield f"Trials run {allocation}, each as fast as one alone on {here}."
    if allocation.gpus and device.type != "cuda":
        yield "No GPU was timed, so the trials' time is likely too high. Run this on a worker."
    if sweep.file.resources.fuse not in ("auto", 1):
        yield "It is for trials that run alone, and not fused."
    if allocation.workers > 1:
        yield f"A trial's {allocation.workers} workers make it {allocation.workers} times as fast."
    yield f"{TIMED_STEPS} steps of up to {TIMED_TRIALS} draws of each method stand for all."
    if len(sweep.conditions) > TIMED_CONDITIONS:
        yield f"{TIMED_CONDITIONS} of the {len(sweep.conditions)} conditions stand for all."
    if sweep.file.pruning:
        yield "Pruning stops as many trials as it would in a random search."
    if allowed < 1:
        yield f"The budget ends the search after about {allowed:.0%} of its trials."
    yield "The sweep starts from nothing, and no trial fails or loses its machine."
    if hourly:
        prices = ", ".join(f"{name} ${price:.2f}" for name, price in hourly.of_machines.items())
        yield f"An hour on demand costs: {prices}. --price changes that; spot machines cost less."
        yield (
            f"Each worker is paid for {NODE_SECONDS / 60:.0f} minutes of starting and idling, and "
            "the head until the sweep ends."
        )
