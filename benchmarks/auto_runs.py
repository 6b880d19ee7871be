"""Runs `consweep run auto` on a data set in the ways that the tables report, and scores it."""

import contextlib
import io
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import consweep
from consweep.cli.app import app
from results.storage.store import Store
from results.tables.overview import Overview
from results.tables.trust import trust_in
from training.clustering.metrics import label_scores

from auto_data import Data

Cell = dict[str, Any]


def command(*arguments: object) -> None:
    """In this process, which saves each run the imports."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        app(list(map(str, arguments)), standalone_mode=False)


def scores(assignments: np.ndarray, labels: np.ndarray) -> Cell:
    found = label_scores(assignments, labels)
    return {name: found[name] for name in ("acc", "balanced_acc", "ari")}


@dataclass(frozen=True)
class AutoRuns:
    """The files that the command reads hold no labels."""

    data: Data
    seed: int
    folder: Path

    def with_clusters(self) -> Cell:
        began, labels = time.monotonic(), self.data.labels
        result = self._run("known", "--clusters", self.data.clusters)
        seconds, answer = time.monotonic() - began, result.predictions
        by_trial = {
            trial: scores(rows["cluster"].to_numpy(), labels)["acc"]
            for trial, rows in result.assignments.groupby("trial")
        }
        return scores(answer["cluster"].to_numpy(), labels) | {
            "winner": by_trial[result.summary.query("answer == 'winner'")["trial"].item()],
            "best trial": max(by_trial.values()),
            "confidence": answer["confidence"].mean(),
            "trust": trust_in(Overview.read(Store(result.out)).conditions[0]).level,
            "seconds": seconds,
        }

    def without_clusters(self) -> Cell:
        result = self._run("unknown")
        found = result.predictions["cluster"].to_numpy()
        condition = Overview.read(Store(result.out)).conditions[0]
        return scores(found, self.data.labels) | {
            "clusters": len(result.clusters),
            "confidence": result.predictions["confidence"].mean(),
            "trust": trust_in(condition).level,
        }

    def _run(self, name: str, *options: object) -> consweep.Result:
        self.folder.mkdir(parents=True, exist_ok=True)
        paths = [self.folder / f"view{number}.npy" for number in range(len(self.data.views))]
        for path, view in zip(paths, self.data.views, strict=True):
            np.save(path, view)
        data, out = [word for path in paths for word in ("--data", path)], self.folder / name
        command(
            "run", "auto", *data, *options, "--seed", self.seed, "--address", "none", "--out", out
        )
        for path in paths:
            path.unlink()
        return consweep.Result(out)
