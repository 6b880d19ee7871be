"""Measures `auto` beside the standard tools, and prints the tables of docs/measurements.md.

Usage: python benchmarks/auto_table.py OUT [--tool NAME]... [--data NAME]... [--seed S]...

Each finished cell is kept in OUT, so the same command resumes. The tables show all that is there.
"""

import json
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from scipy.optimize import linear_sum_assignment

import consweep
from results.storage.manifest import Status
from results.storage.store import Store
from training.clustering.consensus import vote
from training.evaluation.metrics import label_scores

import auto_data
from auto_data import Data
from auto_peers import PEERS, preprocessings

Cell = dict[str, Any]
ANSWERS = ("median trial", "chosen trial", "best trial", "vote alone", "consensus")


def measure_auto(data: Data, seed: int, out: Path) -> list[Cell]:
    """The sweep is never given the labels."""
    given = data.views if data.views[1:] else data.views[0]
    result = consweep.run("auto", data=given, clusters=data.clusters, seed=seed, out=out)
    trials, answer = result.trials, result.predictions
    complete = trials.query("state == 'complete'")["trial"]
    by_trial = {
        number: _scores(rows["cluster"].to_numpy(), data)
        for number, rows in result.assignments.query("trial in @complete").groupby("trial")
    }
    ranked = sorted((by_trial[number] for number in complete), key=lambda cell: cell["acc"])
    winner = result.summary.query("answer == 'winner'")["trial"].item()
    consensus = _scores(answer["cluster"].to_numpy(), data) | {
        "search_seconds": Status.read(Store(out)).seconds,
        "cpu_seconds": trials["device_seconds"].sum(),
        **_halves(answer, data),
    }
    voted = _scores(_vote_alone(result, data.clusters), data)
    cells = (ranked[len(ranked) // 2], by_trial[winner], ranked[-1], voted, consensus)
    return [cell | {"tool": name} for name, cell in zip(ANSWERS, cells, strict=True)]


def _vote_alone(result: consweep.Result, clusters: int) -> np.ndarray:
    """The answer before it is refined with LDA."""
    members = result.ensemble.sort_values("weight", ascending=False, kind="stable")
    by_trial = result.assignments.groupby("trial")["cluster"]
    assignments = np.stack([by_trial.get_group(number) for number in members["trial"]])
    return vote(assignments, members["weight"].to_numpy(), clusters).assignments


def _halves(answer: pd.DataFrame, data: Data) -> Cell:
    table = pd.crosstab(answer["cluster"], data.labels).reindex(range(data.clusters), fill_value=0)
    is_right = linear_sum_assignment(table, maximize=True)[1][answer["cluster"]] == data.labels
    doubtful, sure = np.array_split(is_right[answer["confidence"].argsort(kind="stable")], 2)
    return {"sure_acc": sure.mean(), "doubtful_acc": doubtful.mean()}


def measure_peer(tool: str, x: np.ndarray, preprocessing: str, data: Data, seed: int) -> list[Cell]:
    began = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        found = PEERS[tool](x, data.clusters, seed)
    spent = time.process_time() - began
    about = {"tool": tool, "preprocessing": preprocessing, "cpu_seconds": spent}
    return [_scores(found, data) | about]


def _scores(assignments: np.ndarray, data: Data) -> Cell:
    scores = label_scores(assignments, data.labels)
    return {name: scores[name] for name in ("acc", "balanced_acc")}


def keep(out: Path, name: str, seed: int, key: str, measure: Callable[[], list[Cell]]) -> None:
    file = out / "cells" / f"{name} {key} {seed}.json"
    if not file.exists():
        cells = [cell | {"data": name, "seed": seed} for cell in measure()]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.with_suffix(".partial").write_text(json.dumps(cells))
        file.with_suffix(".partial").replace(file)


def measure_on_preprocessings(peer: str, name: str, data: Data, seed: int, out: Path) -> None:
    """IDEC is k-means on an autoencoder and takes hours, so it gets the one that suits k-means."""
    inputs = preprocessings(data)
    if peer == "IDEC":
        measure_on_preprocessings("k-means", name, data, seed, out)
        best = means(out).query("data == @name and tool == 'k-means'")["preprocessing"].item()
        inputs = {best: inputs[best]}
    for how, x in inputs.items():
        keep(out, name, seed, f"{peer} {how}", partial(measure_peer, peer, x, how, data, seed))


def means(out: Path) -> pd.DataFrame:
    """One row for each data set and tool. The labels pick a standard tool's preprocessing."""
    files = (out / "cells").glob("*.json")
    cells = pd.DataFrame(cell for file in files for cell in json.loads(file.read_text()))
    groups = cells.assign(preprocessing=cells.get("preprocessing")).groupby(
        ["data", "tool", "preprocessing"], dropna=False
    )
    # The median, because UMAP's first fit also compiles it.
    times = groups["cpu_seconds"].median()
    found = groups.mean().assign(seeds=groups.size(), cpu_seconds=times).reset_index()
    return found.loc[found.groupby(["data", "tool"])["acc"].idxmax()]


def print_tables(found: pd.DataFrame) -> None:
    def by_tool(column: str) -> pd.DataFrame:
        wide = found.pivot(index="data", columns="tool", values=column)
        return wide.reindex(index=auto_data.NAMES, columns=[*PEERS, *ANSWERS])

    for score in ("acc", "balanced_acc"):
        table = 100 * by_tool(score)
        table.loc["mean"] = table.mean(skipna=False)
        _print(score, table, "{:.1f}")
    _print("cpu_seconds", by_tool("cpu_seconds")[[*PEERS, "consensus"]], "{:.1f}")
    _print("seeds", by_tool("seeds")[[*PEERS, "consensus"]], "{:.0f}")
    own = found.query("tool == 'consensus'").set_index("data")
    if len(own):
        table = (100 * own[["sure_acc", "doubtful_acc"]]).join(own["search_seconds"])
        _print("auto", table.reindex(auto_data.NAMES), "{:.1f}")


def _print(title: str, table: pd.DataFrame, style: str) -> None:
    text = table.map(lambda value: "not run" if pd.isna(value) else style.format(value))
    for row in [[title, *table.columns], ["---"] * (1 + text.shape[1]), *text.itertuples()]:
        print("|", " | ".join(row), "|")
    print()


def main(
    out: Path,
    tool: Annotated[list[str] | None, typer.Option(help="auto, or a peer.")] = None,
    data: Annotated[list[str] | None, typer.Option()] = None,
    seed: Annotated[list[int] | None, typer.Option()] = None,
) -> None:
    tools = tool or ["auto", *PEERS]
    for number in seed or (1, 2, 3):
        for name in data or auto_data.NAMES:
            loaded = auto_data.load(name)
            if "auto" in tools:
                folder = out / "sweeps" / f"{name} {number}"
                keep(out, name, number, "auto", partial(measure_auto, loaded, number, folder))
            for peer in (peer for peer in tools if peer != "auto"):
                measure_on_preprocessings(peer, name, loaded, number, out)
    print_tables(means(out))


if __name__ == "__main__":
    typer.run(main)
