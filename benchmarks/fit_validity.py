"""Fits training/selection/validity/weights.json, and compares the result with simpler rules.

Usage: python benchmarks/fit_validity.py CACHE

It reads no held-out set. CACHE keeps what has been computed, so the same command resumes. Delete
CACHE/examples after a change to the indices, the pool or the vote.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import typer
from scipy.special import expit

from training.selection.validity.estimator import WEIGHTS, Estimator

import auto_data
import validity_examples
from drawn_problems import tuning_sets
from estimator_fitting import Candidates, fit_estimator
from validity_examples import FOLDS, Example

PROBLEMS = {"drawn": 140, "islands": 40, "resampled": 60, "plane": 130, "many": 40, "curves": 30}
GENERATED = [f"generated {n}" for n in range(180) if n % 3]
TOO_SLOW = ("CIFAR-10 features", "Hdigit", "Scene-15", "Fashion-MNIST")
"""Only parts of these are used."""

OF_FEW_FEATURES = [
    *("leak", "tree_cuts", "tree_gap", "log_imbalance", "smallest"),
    *("likelihood_gain", "border_thinness"),
]
"""A network on all indices does better on generated shapes, and far worse on real ones."""

SIMPLE_RULES = {
    "modularity": 1,
    "fused_leak": -1,
    "silhouette": 1,
    "valley": 1,
    "likelihood_gain": 1,
}


def problem_names() -> list[str]:
    steps = {kind: 3 if kind == "drawn" else 1 for kind in PROBLEMS}
    made = [f"{kind} {steps[kind] * n}" for kind, count in PROBLEMS.items() for n in range(count)]
    return [*(name for name in tuning_sets() if name not in TOO_SLOW), *GENERATED, *made]


def fit_accuracy(examples: Sequence[Example]) -> dict[str, Estimator]:
    few = [e.candidates for e in examples if e.estimator == "few features"]
    many = [e.candidates for e in examples if e.estimator == "many features"]
    every = list(many[0].indices)
    return {
        "few features": fit_estimator(few, OF_FEW_FEATURES, units=0, decay=0.005, ranking=0.5),
        "many features": fit_estimator(many, every, units=12, decay=0.05, ranking=0.5),
    }


def left_out_accuracies(examples: Sequence[Example]) -> dict[str, np.ndarray]:
    """For each problem, what an estimator expects that has not seen its source."""
    folds = [fit_accuracy([e for e in examples if e.fold != fold]) for fold in range(FOLDS)]
    return {e.name: expit(folds[e.fold][e.estimator].logit(e.candidates.indices)) for e in examples}


def problems_for_counts() -> list[str]:
    """None is drawn from the two sets with many classes, on which the choice is measured."""
    names = [name for name in problem_names() if not name.startswith("many ")]
    kinds = list(map(validity_examples.kind_of, names))
    shares = {"real": 3, "resampled": 3, "plane": 2}
    fewer = [
        name
        for n, name in enumerate(names)
        if (n - kinds.count("real")) % 3 < shares.get(kinds[n], 1)
    ]
    return [*fewer, *(f"groups {n}" for n in range(24)), *(f"copies {n}" for n in range(20))]


def direction_of(sign: str) -> int:
    """Left free, alike signs get opposite weights, and a clean cut can lose for being clean."""
    if "finer" in sign:
        return 0
    if "leak" in sign:
        return -1
    return int(any(word in sign for word in ("persistence", "gap", "silhouette", "agree")))


def fit_ari(examples: Sequence[Example]) -> dict[str, Estimator]:
    inputs = list(examples[0].candidates.indices)
    return {
        f"ari, {kind}": fit_estimator(
            [e.candidates for e in examples if e.estimator == kind],
            inputs,
            units=0,
            decay=0.004,
            ranking=0.3,
            directions=list(map(direction_of, inputs)),
        )
        for kind in ("many features", "few features")
    }


def fit_confidence(rows: pd.DataFrame, weights: dict[str, float]) -> Estimator:
    signs = list(rows.columns.drop(["vote", "vote and LDA", "right", "name"]))
    problems = [
        Candidates(own, own["right"].to_numpy(float), weights[name])
        for name, own in rows.groupby("name")
    ]
    return fit_estimator(problems, signs, units=0, decay=0.001, ranking=0)


def print_rules(examples: Sequence[Example], expected: dict, votes: pd.DataFrame) -> None:
    rows = {}
    for example in (example for example in examples if example.name in votes.index):
        indices, scores = example.candidates.indices, example.candidates.scores
        rankings = {name: sign * indices[name] for name, sign in SIMPLE_RULES.items()}
        rankings |= {"validity": expected[example.name], "best trial": scores}
        rows[example.name] = {name: scores[np.argmax(each)] for name, each in rankings.items()}
    table = 100 * pd.DataFrame(rows).T.join(votes)
    kinds = table.index.map(validity_examples.kind_of)
    groups = np.where(kinds == "real", table.index.map(auto_data.group_of), kinds)
    means = table.groupby(groups).mean().assign(problems=table.groupby(groups).size())
    print(means.round(1).to_string())


def main(cache: Path) -> None:
    os.environ.update(OMP_NUM_THREADS="1")
    memory, names = joblib.Memory(cache / "examples", verbose=0), problem_names()

    def each(function, *arguments):
        calls = map(joblib.delayed(memory.cache(function)), *arguments)
        return joblib.Parallel(n_jobs=-1)(calls)

    pools = [cache.absolute() / "pools"] * len(names)
    examples = each(validity_examples.of_accuracy, pools, names)
    expected = left_out_accuracies(examples)
    fewer = [
        e.name for n, e in enumerate(examples) if e.kind in ("real", "resampled") or n % 4 == 0
    ]
    rows = pd.concat(each(validity_examples.of_confidence, pools, fewer, map(expected.get, fewer)))
    print_rules(examples, expected, rows.groupby("name")[["vote", "vote and LDA"]].mean())

    counted = each(validity_examples.of_ari, problems_for_counts())
    fitted = fit_accuracy(examples) | {
        "confidence": fit_confidence(rows, {e.name: e.candidates.weight for e in examples}),
        **fit_ari(counted),
    }
    lines = (f"{json.dumps(name)}: {each.model_dump_json()}" for name, each in fitted.items())
    WEIGHTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    typer.run(main)
