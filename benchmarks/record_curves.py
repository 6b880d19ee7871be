"""Records learning curves: on the tuning sets for make_portfolios.py, or else for replays.

Usage: python benchmarks/record_curves.py [--tuning] [--method NAME]...
"""

import json
import time
from typing import Any

import numpy as np
import optuna
import pandas as pd
import torch
import typer

from search_spaces.portfolio import portfolio_for
from training.learning.device_data import DeviceData
from training.learning.distributed import WorkerGroup
from training.selection.observation import Diverged
from training.trials.recipe import Recipe
from training.trials.trial import Trial

from search_problems import DRAWS, HELD_OUT, METHODS, SearchProblem, tuning_problems

MEMBER_SEEDS = 4
CANDIDATES, RANDOM_CANDIDATES = 48, 18
EVALUATED = tuple(epoch / 16 for epoch in (1, 2, 3, 4, 6, 8, 9, 12))
"""The shares of each stage at which any of the compared rules may look."""


class _TimedTrial(Trial):
    """Notes the CPU time of each epoch's steps, so that a replay can charge evaluations apart."""

    def _train(self) -> None:
        began = time.process_time()
        super()._train()
        self._ahead["training_seconds"] = time.process_time() - began


Rows = list[dict[str, Any]]


def curve(problem: SearchProblem, draw: int, drawn: dict[str, Any], shares=EVALUATED) -> Rows:
    data, (space,) = problem.prepared, problem.sweep().spaces.values()
    settings = space.settings(drawn).model_copy(update={"eval_every": 1000})
    recipe = Recipe(problem.method, settings, data.clusters, data.objective.name, draw, shares)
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


def write(problem: SearchProblem, rows: Rows) -> None:
    scores = ["objective", "acc", "collapsed"]
    times = ["start_seconds", "training_seconds", "scoring_seconds"]
    columns = ["draw", "epoch", "stage", "stage_progress", *scores, *times, "parameters"]
    table = pd.DataFrame(rows)[columns].round(4)
    problem.curves_file.parent.mkdir(exist_ok=True)
    table.to_parquet(problem.curves_file, index=False, compression="zstd")
    print(f"{problem}: {table[times].sum().sum():.0f} CPU-seconds", flush=True)


def portfolio_curves(problem: SearchProblem) -> Rows:
    """Each member has several seeds, of which a replay takes one. They follow the draws."""
    (space,) = problem.sweep().spaces.values()
    members = portfolio_for(space, problem.prepared.problem_for(space)) * MEMBER_SEEDS
    return [row for n, drawn in enumerate(members, DRAWS) for row in curve(problem, n, drawn)]


def record_random_draws(problem: SearchProblem) -> None:
    (space,) = problem.sweep().spaces.values()
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(1))
    draws = [space.draw(study.ask()) for _ in range(DRAWS)]
    curve(problem, 0, draws[0])  # The first trial of a process pays for imports.
    rows = [row for n, drawn in enumerate(draws) for row in curve(problem, n, drawn)]
    write(problem, rows + portfolio_curves(problem))


def record_candidates(method: str) -> None:
    """TPE proposes settings for a high mean accuracy, and each is trained on every set."""
    rows: dict[SearchProblem, Rows] = {problem: [] for problem in tuning_problems(method)}
    (space,) = next(iter(rows)).sweep().spaces.values()
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_CANDIDATES, seed=0)
    study = optuna.create_study(sampler=sampler, direction="maximize")
    for number in range(CANDIDATES):
        drawn = space.draw(trial := study.ask())
        for problem, own in rows.items():
            own += curve(problem, number, drawn, shares=())
        study.tell(trial, np.mean([own[-1].get("acc") or 0 for own in rows.values()]))
    for problem, own in rows.items():
        write(problem, own)


def main(tuning: bool = False, method: list[str] = METHODS) -> None:
    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    for name in method if tuning else ():
        record_candidates(name)
    for problem in () if tuning else HELD_OUT:
        if problem.method in method:
            record_random_draws(problem)


if __name__ == "__main__":
    typer.run(main)
