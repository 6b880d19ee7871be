"""Confirms the replayed searches with real sweeps, on the held-out problems and fresh seeds.

Usage: python benchmarks/compute.py [SEEDS]

Random search's side is that of the recorded curves, which are real trials. A few are run again, to
bring its time to this machine's.
"""

import math
import multiprocessing
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import optuna
import torch

import consweep
from orchestration.environment import variables
from results.tables.parquet import Row

from record_curves import curve
from replay import Recording
from replayed_search import PATIENCE, Goal
from search_problems import PROBLEMS, SearchProblem

FIRST_SEED = 1000
TIMED_DRAWS = 4
TIMES = ("start_seconds", "training_seconds", "scoring_seconds")
LIMITS = (20, 40, 60, 80, 120, 160, 200)
"""A sweep is extended to each of these numbers of trials, until it has reached the target."""


def _seconds(epochs: list[Row]) -> float:
    return sum(row.get(name) or 0 for row in epochs for name in TIMES)


def goal_here(problem: SearchProblem) -> Goal:
    recording = Recording(problem)
    goal, recorded = Goal.of(recording), recording.curves[:TIMED_DRAWS]
    curve(problem, 0)  # The first trial of a process pays for imports.
    now = sum(_seconds(curve(problem, draw)) for draw in range(TIMED_DRAWS))
    slowness = now / sum(_seconds(each.epochs) for each in recorded)
    return Goal(goal.objective, slowness * goal.random_seconds)


def sweep_until(problem: SearchProblem, goal: Goal, seed: int) -> tuple[float, float]:
    """Return the trials' time up to the target, and the ACC of the winner by then."""
    given = problem.given
    with tempfile.TemporaryDirectory() as folder, variables(LOKY_MAX_CPU_COUNT="1"):
        for limit in LIMITS:
            trials = consweep.run(
                problem.space_file,
                data=given.data,
                labels=given.labels,
                trials=limit,
                seed=seed,
                overrides=problem.overrides | {"ensemble.members": 1},
                address="none",
                out=Path(folder, "out"),
                progress=False,
            ).trials
            trials["spent"] = trials["seconds"].cumsum()
            usable = trials.query("state == 'complete' and not collapsed")
            if len(reached := usable[usable["objective"] >= goal.objective]):
                return reached["spent"].iloc[0], reached["acc"].iloc[0]
            if trials["spent"].iloc[-1] > PATIENCE * goal.random_seconds:
                break
    return math.inf, usable.nlargest(1, "objective")["acc"].item()


def measured(problem: SearchProblem, seeds: int) -> float:
    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    goal = goal_here(problem)
    runs = [sweep_until(problem, goal, FIRST_SEED + seed) for seed in range(seeds)]
    seconds, accuracies = np.transpose(runs)
    shown = ", ".join(f"{goal.random_seconds / own:.1f}" for own in seconds)
    print(f"{problem}: ratios {shown}; ACC {100 * accuracies.mean():.1f}", flush=True)
    return goal.random_seconds / min(np.median(seconds), PATIENCE * goal.random_seconds)


def against_random(seeds: int = 5) -> dict[str, float]:
    held_out = [problem for problem in PROBLEMS if problem.is_held_out]
    with ProcessPoolExecutor(joblib.cpu_count(), multiprocessing.get_context("spawn")) as pool:
        ratios = list(pool.map(partial(measured, seeds=seeds), held_out))
    return {"compute_vs_random": statistics.geometric_mean(ratios)}


if __name__ == "__main__":
    print(against_random(*map(int, sys.argv[1:])))
