"""What hints gain, and whether the estimated accuracy, the confidence and the novelty hold.

Usage: python benchmarks/labels.py FOLDER [--tuning]

Each set is split once. `auto` clusters three quarters of it, and `predict` is scored on the rest.
The peers get the same labels and standardised features. FOLDER keeps what has been measured.
"""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import typer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale
from sklearn.semi_supervised import LabelSpreading

import consweep
from results.storage.store import Store
from results.tables.overview import Overview
from results.tables.trust import trust_in
from training.clustering.consensus import renumbered
from training.clustering.metrics import label_scores

import auto_data

Cell = dict[str, Any]

SEED = 28
TRAINED_SHARE = 0.75
DRAWS = 2
ROUNDS = 4
LONG_TAIL = "CIFAR-10 features, long tail"


@dataclass(frozen=True)
class Problem:
    views: list[np.ndarray]
    labels: np.ndarray
    out: Path

    def part(self, rows: Any, name: str) -> "Problem":
        return Problem([view[rows] for view in self.views], self.labels[rows], self.out / name)

    @property
    def features(self) -> np.ndarray:
        return scale(np.nan_to_num(np.hstack(self.views)).astype(float))

    def run(self, hinted: Any = (), **options: Any) -> consweep.Result:
        hints = {int(row): f"class {self.labels[row]}" for row in hinted} or "none"
        quietly = {"address": "none", "progress": False, "out": self.out, "seed": SEED}
        clusters = len(np.unique(self.labels))
        return consweep.run(
            "auto", data=self.views, clusters=clusters, hints=hints, **quietly, **options
        )

    def drawn(self, each: int, draw: int) -> np.ndarray:
        """So many of each class, but at most half of it."""
        random = np.random.default_rng([SEED, each, draw])
        classes = (np.flatnonzero(self.labels == label) for label in np.unique(self.labels))
        return np.concatenate(
            [random.permutation(c)[: min(each, (len(c) + 1) // 2)] for c in classes]
        )

    def asked(self, count: int) -> np.ndarray:
        hinted = np.empty(0, int)
        for part in np.array_split(np.arange(count), ROUNDS):
            if len(hinted):
                self.run(hinted)
            hinted = consweep.ask(self.out, len(part), data=self.views)["id"].to_numpy(int)
        return hinted

    def is_right(self, names: Any) -> np.ndarray:
        return np.asarray(names, object) == np.array([f"class {n}" for n in self.labels], object)


def trust_of(result: consweep.Result) -> Cell:
    condition = Overview.read(Store(result.out)).conditions[0]
    assert condition.estimate is not None
    ends = dict(zip(("estimate", "low", "high"), condition.estimate[:3], strict=True))
    return ends | {"trust": trust_in(condition).level, "caveat": condition.caveat}


def without_labels(train: Problem, test: Problem) -> Cell:
    result = train.run()
    found, model = result.predictions["cluster"].to_numpy(), consweep.load(result)
    accuracy, count = (
        label_scores(found, train.labels)["acc"],
        1 + max(train.labels.max(), test.labels.max()),
    )
    class_of = np.zeros(count, int)
    class_of[found] = renumbered(found, train.labels, count)
    on_new = (class_of[model.predict(test.views)] == test.labels).mean()
    confidence = model.predict_proba(test.views).max(axis=1).mean()
    scores = {"acc": accuracy, "all rows": accuracy, "new": on_new, "confidence": confidence}
    return scores | trust_of(result)


def with_hints(train: Problem, test: Problem, hinted: np.ndarray) -> Cell:
    result = train.run(hinted)
    right, model = train.is_right(result.predictions["label"]), consweep.load(result)
    return trust_of(result) | {
        "acc": np.delete(right, hinted).mean(),
        "all rows": right.mean(),
        "new": test.is_right(model.names[model.predict(test.views)]).mean(),
        "confidence": model.predict_proba(test.views).max(axis=1).mean(),
    }


def of_peers(train: Problem, hinted: np.ndarray) -> Cell:
    x, y = train.features, train.labels
    known = np.where(np.isin(np.arange(len(y)), hinted), y, -1)
    found = {
        "logistic": LogisticRegression(max_iter=1000).fit(x[hinted], y[hinted]).predict(x),
        "spreading": LabelSpreading("knn", n_neighbors=10).fit(x, known).transduction_,
        "forest": RandomForestClassifier(random_state=0).fit(x[hinted], y[hinted]).predict(x),
    }
    on_all = np.where(known >= 0, True, found["logistic"] == y).mean()
    scores = {name: np.delete(own == y, hinted).mean() for name, own in found.items()}
    return scores | {"logistic, all rows": on_all}


def of_novelty(whole: Problem, is_trained: np.ndarray) -> Cell:
    """The last class is left out. Novelty does not depend on the trials, so one is run."""
    is_new = whole.labels == whole.labels.max()
    is_known = is_trained & ~is_new
    model = consweep.load(whole.part(is_known, "novelty").run(trials=1))
    views, truth = whole.part(~is_known, "").views, is_new[~is_known]
    x = np.nan_to_num(np.hstack(whole.views))
    scaled = x / np.where(x[is_known].std(axis=0) > 0, x[is_known].std(axis=0), 1)
    distances = (
        NearestNeighbors(n_neighbors=10).fit(own[is_known]).kneighbors(own[~is_known])[0][:, -1]
        for own in (x, scaled)
    )
    outliers = model.is_outlier(views)
    return {
        "AUC": roc_auc_score(truth, model.novelty(views)),
        "k-NN": max(roc_auc_score(truth, each) for each in distances),
        "known marked": outliers[~truth].mean(),
        "new marked": outliers[truth].mean(),
    }


def cells_of(name: str, folder: Path) -> Iterator[Cell]:
    data = auto_data.load(name)
    whole = Problem(data.views, data.labels, folder)
    is_trained = np.random.default_rng(SEED).random(len(data.labels)) < TRAINED_SHARE
    train, test = whole.part(is_trained, "sweep"), whole.part(~is_trained, "")
    yield {"labels": "none", **without_labels(train, test)}
    for each, draw in ((each, draw) for each in (5, 20) for draw in range(DRAWS)):
        hinted = train.drawn(each, draw)
        scores = with_hints(train, test, hinted) | of_peers(train, hinted)
        yield {"labels": f"{each} random", **scores}
        consweep.edit(train.out, "undo")
    count = 100 if name == LONG_TAIL else 5 * data.clusters
    yield {"labels": "5 asked", **with_hints(train, test, train.asked(count))}
    if data.clusters > 2:
        yield {"labels": "novelty", **of_novelty(whole, is_trained)}


def measured(name: str, folder: Path) -> list[Cell]:
    file = folder / name.replace("/", " ") / "cells.json"
    if not file.exists():
        cells = [cell | {"set": name} for cell in cells_of(name, file.parent)]
        file.write_text(json.dumps(cells, default=float))
    return json.loads(file.read_text())


def print_tables(cells: pd.DataFrame) -> None:
    cells = cells.assign(
        covered=cells["acc"].between(cells["low"], cells["high"] + 1e-9).where(cells["acc"].notna())
        * 1.0,
        width=cells["high"] - cells["low"],
        gap=(cells["confidence"] - cells["new"]).abs(),
    )
    parts = {
        "All sets": cells[cells["set"] != LONG_TAIL],
        "Tables": cells[cells["set"].str.startswith("tables/")],
        LONG_TAIL: cells[cells["set"] == LONG_TAIL],
    }
    for title, part in parts.items():
        means = 100 * part.astype({"covered": float}).groupby("labels").mean(numeric_only=True)
        print(f"\n{title} ({part['set'].nunique()})\n{means.round(1).T.to_string(na_rep='')}")
    plain = parts["All sets"].query("labels == 'none'")
    print(plain.groupby("trust")["acc"].agg(["count", "mean", "min"]).round(3).to_string())
    print(plain.dropna(subset="caveat")[["set", "caveat", "acc"]].to_string())


def main(folder: Path, tuning: bool = False) -> None:
    os.environ.update(OMP_NUM_THREADS="1")
    names = [name for name in auto_data.suite() if auto_data.is_held_out(name) != tuning]
    jobs = (joblib.delayed(measured)(name, folder) for name in [*names, LONG_TAIL])
    print_tables(pd.DataFrame(cell for cells in joblib.Parallel(-1)(jobs) for cell in cells))


if __name__ == "__main__":
    typer.run(main)
