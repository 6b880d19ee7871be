"""Compares searches on the recorded curves of record_curves.py.

Usage: python benchmarks/replayed_search.py [--seeds N] [--search NAME ...]

A ratio is random search's median compute to the target over this search's. The target is the
objective that half of all random searches reach in 40 trials.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import optuna
import pandas as pd
import typer

from replay import Ours, Outcome, Recording, Search, random_search, stock_optuna
from search_problems import HELD_OUT, RANDOM_BUDGET

SEARCHES: dict[str, Search] = {
    "random search": random_search,
    "stock Optuna": stock_optuna,
    "stock Optuna with the portfolio": partial(stock_optuna, portfolio=True),
    "default": Ours({}),
    "no portfolio": Ours({"portfolio": False}),
    "no pruning": Ours({"pruning": False}),
    "hyperband": Ours({"pruning": {"rule": "hyperband"}}),
    **{sampler: Ours({"sampler": sampler}) for sampler in ("random", "qmc", "gp", "cmaes")},
}
SEEDS = 30
PATIENCE = 2
"""A search is given up at so many times random search's compute."""


@dataclass(frozen=True)
class Goal:
    objective: float
    random_seconds: float

    @classmethod
    def of(cls, recording: Recording) -> "Goal":
        outcomes = [curve.unpruned for curve in recording.curves]
        ranked = sorted((each.objective for each in outcomes), reverse=True)
        # Drawn without replacement, as the replayed searches are.
        count, hits = len(ranked), 1
        while math.comb(count - hits, RANDOM_BUDGET) > math.comb(count, RANDOM_BUDGET) / 2:
            hits += 1
        runs = (random_search(recording, seed) for seed in range(2000))
        seconds = [_until(run, ranked[hits - 1], math.inf)[0] for run in runs]
        return cls(ranked[hits - 1], float(np.median(seconds)))


def _until(outcomes: Iterator[Outcome], target: float, most_seconds: float) -> tuple[float, float]:
    """Return the compute to reach the target, and the ACC of the best trial by then."""
    seconds, best = 0.0, Outcome(0.0)
    for outcome in outcomes:
        seconds += outcome.seconds
        if seconds > most_seconds:
            break
        best = max(best, outcome, key=lambda each: each.objective)
        if best.objective >= target:
            return seconds, best.acc
    return math.inf, best.acc


def measured(recording: Recording, goal: Goal, search: Search, seeds: range) -> dict[str, float]:
    most = PATIENCE * goal.random_seconds
    runs = [_until(search(recording, seed), goal.objective, most) for seed in seeds]
    seconds, accuracies = np.transpose(runs)
    ratio = goal.random_seconds / min(np.median(seconds), most)
    return {"ratio": ratio, "ACC": 100 * np.nanmean(accuracies)}


def compared(seeds: int, searches: Sequence[str]) -> pd.DataFrame:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    cells = []
    for problem in HELD_OUT:
        recording = Recording(problem)
        goal = Goal.of(recording)
        for name in searches:
            found = measured(recording, goal, SEARCHES[name], range(seeds))
            cells.append({"problem": str(problem), "search": name, **found})
    table = pd.DataFrame(cells).pivot_table(index="problem", columns="search", sort=False)
    ratios = np.exp(np.log(table[["ratio"]]).mean())
    table.loc["mean"] = pd.concat([ratios, table[["ACC"]].mean()])
    return table


def saving() -> dict[str, float]:
    return {"compute_vs_random": compared(SEEDS, ["default"])["ratio", "default"]["mean"]}


def main(seeds: int = SEEDS, search: list[str] = tuple(SEARCHES)) -> None:
    print(compared(seeds, search)[["ratio", "ACC"]].round(2).to_string())


if __name__ == "__main__":
    typer.run(main)
