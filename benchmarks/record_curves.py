"""Records the learning curves of random draws from each space, for replayed_search.py.

Usage: python benchmarks/record_curves.py [METHOD ...]
"""

import json
import sys
import time
from typing import Any

import optuna
import pandas as pd
import torch

from training.learning.device_data import DeviceData
from training.learning.distributed import WorkerGroup
from training.selection.observation import Diverged
from training.trials.recipe import Recipe
from training.trials.trial import Trial

from search_problems import PROBLEMS, SearchProblem

DRAWS = 200
EVALUATED = tuple(epoch / 16 for epoch in (1, 2, 3, 4, 6, 8, 9, 12))
"""The shares of each stage at which any of the compared rules may look."""


class _TimedTrial(Trial):
    """Notes the CPU time of each epoch's steps, so that a replay can charge evaluations apart."""

    def _train(self) -> None:
        began = time.process_time()
        super()._train()
        self._ahead["training_seconds"] = time.process_time() - began


def curve(problem: SearchProblem, draw: int) -> list[dict[str, Any]]:
    data, (space,) = problem.prepared, problem.sweep().spaces.values()
    drawn = space.draw(optuna.create_study(sampler=optuna.samplers.RandomSampler(draw)).ask())
    recipe = Recipe(
        problem.method, space.settings(drawn), data.clusters, data.objective.name, draw, EVALUATED
    )
    began = time.process_time()
    trial = _TimedTrial(recipe, DeviceData(data.train.dataset, torch.device("cpu")), WorkerGroup())
    trial_start = {"parameters": json.dumps(drawn), "start_seconds": time.process_time() - began}
    try:
        while not trial.finished:
            began, known = time.process_time(), len(trial.history)
            trial.advance()
            training = sum(row["training_seconds"] for row in trial.history[known:])
            trial.history[-1]["scoring_seconds"] = time.process_time() - began - training
    except Diverged:
        pass  # Its curve ends early, and a replay takes it for a failed trial.
    rows = [{"draw": draw, **row} for row in trial.history] or [{"draw": draw}]
    return [rows[0] | trial_start, *rows[1:]]


def record(problem: SearchProblem) -> None:
    curve(problem, DRAWS)  # The first trial of a process pays for imports.
    table = pd.DataFrame([row for draw in range(DRAWS) for row in curve(problem, draw)])
    scores = ["objective", "acc", "collapsed"]
    times = ["start_seconds", "training_seconds", "scoring_seconds"]
    columns = ["draw", "epoch", "stage", "stage_progress", *scores, *times, "parameters"]
    problem.curves_file.parent.mkdir(exist_ok=True)
    table[columns].to_csv(problem.curves_file, index=False, float_format="%.5g")
    print(f"{problem}: {table[times].sum().sum():.0f} CPU-seconds", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    for problem in PROBLEMS:
        if problem.method in (sys.argv[1:] or [problem.method]):
            record(problem)
