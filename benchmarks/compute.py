"""The CPU time that a search needs to reach an objective: consweep's, and plain random search's.

Usage: python benchmarks/compute.py [SWEEP]

Both search the space of SWEEP, by default sweeps/wide.yaml, in the same short trials, without Ray.
"""

import math
import multiprocessing
import statistics
import sys
import tempfile
import time
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import closing
from functools import cache, partial

import numpy as np
import optuna
import torch

from orchestration.inputs.held_out import InMemory
from orchestration.inputs.loader import ConditionInput, load_inputs
from orchestration.output import Output
from orchestration.search.scheduler import Scheduler
from orchestration.search.spec import TrialUpdate
from search_spaces.loading import load_sweep
from search_spaces.sweep import Sweep
from training.loop.device_data import DeviceData
from training.loop.distributed import WorkerGroup
from training.loop.recipe import Recipe
from training.loop.trial import Trial

import auto_data
from usage import HERE

SWEEP = next(iter(sys.argv[1:]), HERE / "sweeps/wide.yaml")
DATA = ("CIFAR-10 features", "mfeat")
ROWS, EPOCHS = 2000, 12
SEEDS = (1, 2, 3, 4, 5)
RANDOM_DRAWS = 80
RANDOM_BUDGET = 40
"""The objective to reach is the one that half of all random searches reach in so many trials."""


def sweep_of(seed: int, **changes: object) -> Sweep:
    fixed = {"epochs": EPOCHS, "restarts": 1, "seed": seed, "budget.trials": 10_000}
    return load_sweep(SWEEP, fixed | changes)


@cache
def prepared(name: str) -> ConditionInput:
    sweep, views = sweep_of(0), [view[:ROWS] for view in auto_data.load(name).views]
    return load_inputs(sweep, InMemory(views))[0]


def new_trial(name: str, recipe: Recipe) -> Trial:
    return Trial(
        recipe, DeviceData(prepared(name).train.dataset, torch.device("cpu")), WorkerGroup()
    )


def random_trial(name: str, number: int) -> tuple[float, float]:
    """Return its objective and its CPU time. It is evaluated only at its end."""
    data, (space,) = prepared(name), sweep_of(0, eval_every=EPOCHS).spaces.values()
    began = time.process_time()
    asked = optuna.create_study(sampler=optuna.samplers.RandomSampler(number)).ask()
    settings = space.settings(space.draw(asked))
    trial = new_trial(name, Recipe("concurl", settings, data.clusters, data.objective.name, number))
    trial.advance()
    return trial.history[-1]["objective"], time.process_time() - began


def our_seconds(name: str, target: float, most_seconds: float, seed: int) -> float:
    """Until a complete trial reaches `target`. Infinite if none has by `most_seconds`."""
    sweep, inputs = sweep_of(seed), [prepared(name)]
    with tempfile.TemporaryDirectory() as folder, closing(Output(folder)) as output:
        output.claim(sweep, inputs)
        search = Scheduler(sweep, *output.establish(sweep, inputs, note=lambda _: None))
        began = time.process_time()
        while time.process_time() - began < most_seconds and (spec := search.next_spec()):
            trial, goes_on = new_trial(name, spec.recipe), True
            while goes_on:
                trial.advance()
                goes_on = search.receive(spec, TrialUpdate(trial.history, trial.progress))
            if trial.finished and trial.history[-1]["objective"] >= target:
                return time.process_time() - began
    return math.inf


def _warm_up() -> None:
    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    for name in DATA:
        random_trial(name, RANDOM_DRAWS)


def _ratios(name: str, pool: Executor) -> list[float]:
    drawn = pool.map(partial(random_trial, name), range(RANDOM_DRAWS))
    objectives, seconds = np.transpose(list(drawn))
    target = float(np.quantile(objectives, 0.5 ** (1 / RANDOM_BUDGET)))
    random_seconds = RANDOM_BUDGET * seconds.mean()
    ours = pool.map(partial(our_seconds, name, target, random_seconds), SEEDS)
    ratios = [random_seconds / own for own in ours]
    shown = ", ".join(f"{ratio:.1f}" for ratio in ratios)
    print(f"{name}: random search takes {random_seconds:.0f} s to {target:.4f}; ratios {shown}")
    return ratios


def against_random() -> dict[str, float]:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(torch.get_num_threads(), context, _warm_up) as pool:
        ratios = [ratio for name in DATA for ratio in _ratios(name, pool)]
    return {"compute_vs_random": statistics.median(ratios)}


if __name__ == "__main__":
    print(against_random())
