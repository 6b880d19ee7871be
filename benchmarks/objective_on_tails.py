"""How well the label-free objective follows accuracy across the trials of one grid.

Usage: python benchmarks/objective_on_tails.py OUT

It runs one ConCURL grid on each held-out long tail, and gives Pearson's correlation over the trials
that were trained. It then adds five random hints a class, as the search would, and leaves their
rows out of the accuracy.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import typer

import consweep
from orchestration.search.steering import Steering
from training.answer.hints.labels import Hints
from training.clustering.consensus import agreement_of

import auto_data

SETS = ("coil20", "rice", "stackoverflow", "wireless")
HINTS_PER_CLASS = 5
SETTINGS = {"hidden_dim": 128, "embedding_dim": 64, "learning_rate": 3e-3, "eval_every": 1000}
SWEEP = {
    "methods": {"concurl": {"settings": SETTINGS}},
    "grid": {"w_consensus": [0, 1], "num_transforms": [10, 100], "projection_dim": [8, 32]},
    "budget": {"trials": 3},
    "pruning": False,
    "seed": 29,
}


def correlations(name: str, out: Path) -> dict[str, float]:
    data = auto_data.load(f"long_tail/{name}")
    given = {"data": data.views, "labels": data.labels, "clusters": data.clusters}
    result = consweep.run(SWEEP, **given, out=out / name, address="none", progress=False)
    trials = result.trials.query("copy_of.isna()").set_index("trial")
    shuffled = pd.Series(data.labels).sample(frac=1, random_state=0)
    hinted = shuffled.groupby(shuffled).head(HINTS_PER_CLASS)
    steering = Steering.of(Hints.of(hinted.index.tolist(), hinted.astype(str).tolist()))
    rest = np.setdiff1d(np.arange(len(data.labels)), hinted.index)
    for trial, own in result.assignments.query("trial in @trials.index").groupby("trial"):
        found = own["cluster"].to_numpy()
        row = {"objective": trials["objective"][trial], "hint_acc": steering.hint_acc(found)}
        trials.loc[trial, "steered"] = steering.steered(row)["objective"]
        trials.loc[trial, "others"] = agreement_of(found[rest], data.labels[rest])
    return {
        "spread of ACC": trials["acc"].std(),
        "validity": trials["objective"].corr(trials["acc"]),
        "with hints": trials["steered"].corr(trials["others"]),
    }


def main(out: Path) -> None:
    table = pd.DataFrame({name: correlations(name, out) for name in SETS}).T
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    typer.run(main)
