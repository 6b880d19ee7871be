"""The `score` preset against cross-entropy that is tuned and ensembled in the same way.

Usage: python benchmarks/score_preset.py OUT [--data NAME]...

It resumes. The baselines get a trial more, since their steps are a little cheaper.
"""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

import consweep

SHARED = Path(__file__).parents[2] / "shared" / "data"
SMALL = {
    "encoder": "small_cnn",
    "encoder_width": 8,
    "epochs": 12,
    "batch_size": 64,
    "least_crop": 0.6,
    "eval_every": 12,
    "precision": "float32",
    "grid.seed": [1, 2, 3],
}
DATA = {
    "gtsrb": ("gtsrb", {"photo_steps": "crop+colour"}),  # A flip turns some signs into others.
    "cifar10-0.1": ("cifar10", {"photo_steps": "crop+flip", "imbalance_ratio": 0.1}),
    "cifar10-0.01": ("cifar10", {"photo_steps": "crop+flip", "imbalance_ratio": 0.01}),
}
ARMS = {
    "preset": (5, {}),
    "cross-entropy": (6, {"loss": "cross_entropy", "logit_adjustment": 0}),
    "adjusted cross-entropy": (6, {"loss": "cross_entropy"}),
}


def measured(out: Path, name: str, arm: str) -> dict[str, object]:
    (folder, own), (trials, changes) = DATA[name], ARMS[arm]
    result = consweep.run(
        "score",
        data=SHARED / folder / "train.parquet",
        test=SHARED / folder / "test.parquet",
        labels="label",
        trials=trials,
        overrides=SMALL | own | changes,
        address="none",
        out=out / name / arm.replace(" ", "-"),
    )
    answers = result.summary.query("split == 'test' and answer == 'consensus'")
    scores = 100 * answers[["balanced_acc", "tail_acc", "acc"]]
    spreads = {name: f"{each.mean():.1f} ± {each.std():.1f}" for name, each in scores.items()}
    epochs = result.trials["epochs"].sum() / len(answers)
    return {"data": name, "arm": arm, **spreads, "epochs": round(epochs)}


def main(out: Path, data: Annotated[list[str] | None, typer.Option()] = None) -> None:
    rows = [measured(out, name, arm) for name in data or DATA for arm in ARMS]
    print(pd.DataFrame(rows).to_string(index=False))


if __name__ == "__main__":
    typer.run(main)
