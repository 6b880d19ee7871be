"""Measures `auto` beside the standard tools, and prints the tables of docs/measurements.md.

Usage: python benchmarks/auto_table.py OUT [--tool NAME]... [--data NAME]... [--seed S]...

Each finished cell is kept in OUT, so the same command resumes. The tables show all that is there.
"""

import json
import multiprocessing
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

import auto_data
from auto_data import Data
from auto_peers import PEERS, PEERS_WITHOUT_CLUSTERS, preprocessings
from auto_runs import AutoRuns, Cell, scores
from auto_summary import print_tables

OWN = {
    "auto": AutoRuns.with_clusters,
    "auto without K": AutoRuns.without_clusters,
}


def measure_peer(tool: str, data: Data, seed: int) -> list[Cell]:
    with warnings.catch_warnings(action="ignore"):
        cells, inputs = [], preprocessings(data)
    if tool == "IDEC":  # It is k-means on an autoencoder and takes hours, so it gets only one.
        best = max(measure_peer("k-means", data, seed), key=lambda cell: cell["acc"])
        inputs = {best["preprocessing"]: inputs[best["preprocessing"]]}
    for how, x in inputs.items():
        with warnings.catch_warnings(action="ignore"):
            found = (PEERS | PEERS_WITHOUT_CLUSTERS)[tool](x, data.clusters, seed)
        about = {"preprocessing": how, "clusters": int(found.max()) + 1}
        cells.append(scores(found, data.labels) | about)
    return cells


def measure(out: Path, tools: list[str], name: str, seed: int) -> None:
    data = auto_data.load(name)
    key = f"{name.replace('/', ' ')} {seed}"
    runs = AutoRuns(data, seed, out / "sweeps" / key)
    for tool in tools:
        file = out / "cells" / f"{key} {tool}.json"
        if file.exists():
            continue
        cells = [OWN[tool](runs)] if tool in OWN else measure_peer(tool, data, seed)
        about = {"data": name, "seed": seed, "tool": tool, "classes": data.clusters}
        file.parent.mkdir(parents=True, exist_ok=True)
        file.with_suffix(".partial").write_text(json.dumps([cell | about for cell in cells]))
        file.with_suffix(".partial").replace(file)


def main(
    out: Path,
    tool: Annotated[list[str] | None, typer.Option(help=f"{', '.join(OWN)}, or a peer.")] = None,
    data: Annotated[list[str] | None, typer.Option(help="A set, a group, or 'held out'.")] = None,
    seed: Annotated[list[int] | None, typer.Option()] = None,
) -> None:
    tools = tool or [*OWN, *PEERS, *PEERS_WITHOUT_CLUSTERS]
    names = [
        name
        for name in (*auto_data.suite(), *auto_data.DEVELOPMENT)
        if not data or {name, auto_data.group_of(name), auto_data.part_of(name)} & {*data}
    ]
    names += [name for name in auto_data.MANY_CLASSES if name in (data or ())]
    jobs = [(name, number) for number in seed or (1, 2, 3) for name in names]
    os.environ.update(OMP_NUM_THREADS="1", LOKY_MAX_CPU_COUNT="1")  # One core for each run.
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        list(pool.map(partial(measure, out.absolute(), tools), *zip(*jobs, strict=True)))
    files = (out / "cells").glob("*.json")
    print_tables(pd.DataFrame(cell for file in files for cell in json.loads(file.read_text())))


if __name__ == "__main__":
    typer.run(main)
