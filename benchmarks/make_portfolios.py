"""Writes search_spaces/portfolios.json, from the curves of `record_curves.py --tuning`.

Usage: python benchmarks/make_portfolios.py

As in Auto-sklearn 2, each next member is the candidate that most lowers the mean regret over the
tuning sets. Here a set's regret is that of the member that its objective would pick, both in the
objective and in accuracy.
"""

import json
from typing import Any

import numpy as np
import pandas as pd

from search_spaces.portfolio import FILE

from search_problems import METHODS, tuning_problems

MEMBERS = 5


def last_epochs(method: str) -> pd.DataFrame:
    """A row for each tuning set and candidate. One that failed or collapsed has no scores."""
    frames = [pd.read_parquet(problem.curves_file) for problem in tuning_problems(method)]
    curves = pd.concat(frames, keys=range(len(frames)), names=["set"])
    last = curves.groupby(["set", "draw"]).last()
    last.loc[last["collapsed"].ne(False), ["objective", "acc"]] = np.nan
    return last


def regrets(scores: pd.Series) -> np.ndarray:
    """By set and candidate: 0 for the set's best, and 1 for its worst."""
    table = scores.unstack().to_numpy(float)
    best, worst = np.nanmax(table, axis=1, keepdims=True), np.nanmin(table, axis=1, keepdims=True)
    return np.nan_to_num((best - table) / (best - worst), nan=1)


def greedy_members(objective: np.ndarray, accuracy: np.ndarray) -> list[int]:
    chosen: list[int] = []

    def regret_with(candidate: int) -> tuple[float, float]:
        members = np.array([*chosen, candidate])
        picks = members[objective[:, members].argmin(axis=1)]
        both = objective + accuracy
        return both[np.arange(len(both)), picks].mean(), both[:, candidate].mean()

    while len(chosen) < MEMBERS:
        chosen.append(min(set(range(objective.shape[1])) - set(chosen), key=regret_with))
    return chosen


def portfolio_of(method: str) -> list[dict[str, Any]]:
    last = last_epochs(method)
    members = greedy_members(regrets(last["objective"]), regrets(last["acc"]))
    drawn = (json.loads(last["parameters"][0, member]) for member in members)
    return [
        {name: float(f"{v:.3g}") if isinstance(v, float) else v for name, v in each.items()}
        for each in drawn
    ]


if __name__ == "__main__":
    found = {method: {"vectors": portfolio_of(method)} for method in METHODS}
    FILE.write_text(json.dumps(found, indent=1) + "\n")
