"""`auto` on the large development sets, with and without its learned trials, beside other tools.

Usage: python benchmarks/large_sets.py OUT [--seed S]...

Each run is the whole command on one core, with no labels in its file. A text set's first run embeds
it, and the later ones find that in the cache. The other tools get the features that `auto` gets.
"""

import json
import os
import time
from pathlib import Path
from typing import Annotated

import joblib
import numpy as np
import pandas as pd
import typer
from sklearn.preprocessing import normalize

import auto_data
from auto_peers import PEERS
from auto_runs import Cell, scores
from usage import CONSWEEP, followed

SETS = ("StackOverflow titles", "news titles", "CIFAR-100 features", "Hdigit, long tail")
WITHOUT_LEARNING = [f"methods.{name}.min_samples={10**9}" for name in ("concurl", "concurl_counts")]
WARM_UP_ROWS = 5000
"""UMAP compiles other code for fewer than 4,096."""


def written(name: str, folder: Path) -> tuple[list[Path], np.ndarray]:
    folder.mkdir(parents=True, exist_ok=True)
    if name.endswith("titles"):
        table = pd.read_csv(auto_data.SHARED / auto_data.LARGE[name]).sample(frac=1, random_state=0)
        table[["text"]].to_csv(folder / "texts.csv", index=False)
        return [folder / "texts.csv"], np.unique(table["label"], return_inverse=True)[1]
    data = auto_data.load(name)
    files = [folder / f"view{number}.npy" for number in range(len(data.views))]
    for file, view in zip(files, data.views, strict=True):
        np.save(file, view)
    return files, data.labels


def ours(name: str, seed: int, out: Path, settings: list[str]) -> Cell:
    files, labels = written(name, out.with_name(f"{out.name} data"))
    options = [word for file in files for word in ("--data", file)]
    options += [word for setting in settings for word in ("--set", setting)]
    options += ["--clusters", labels.max() + 1, "--seed", seed, "--address", "none", "--out", out]
    usage, answer = (
        followed(*CONSWEEP, "run", "auto", *options),
        pd.read_parquet(out / "predictions"),
    )
    found = scores(answer["cluster"].to_numpy(), labels[answer["row"]])
    return found | {"cpu_seconds": usage.cpu[-1][2]}


def peer(name: str, seed: int, tool: str) -> Cell:
    data = auto_data.load(name)
    x = np.hstack([normalize(view - view.mean(axis=0)) for view in data.views]).astype(np.float32)
    began = time.process_time()
    if seed == 0:  # This only compiles it.
        PEERS[tool](x[:WARM_UP_ROWS], 2, seed)
        return {"cpu_seconds": time.process_time() - began}
    found = PEERS[tool](x, data.clusters, seed)
    return scores(found, data.labels) | {"cpu_seconds": time.process_time() - began}


def measure(out: Path, name: str, seeds: list[int]) -> list[Cell]:
    if not (file := out / f"{name}.json").exists():
        cells = [
            ours(name, seed, out / f"{name} {tool} {seed}", settings) | {"tool": tool, "seed": seed}
            for tool, settings in (("auto", []), ("without learning", WITHOUT_LEARNING))
            for seed in seeds
        ]
        for tool in ("k-means", "UMAP", "EVoC"):
            cells.append(peer(name, 0, tool) | {"tool": f"{tool}, compiling"})
            cells += [peer(name, seed, tool) | {"tool": tool, "seed": seed} for seed in seeds]
        file.write_text(json.dumps(cells))
    return [cell | {"data": name} for cell in json.loads(file.read_text())]


def main(out: Path, seed: Annotated[list[int] | None, typer.Option()] = None) -> None:
    out = out.absolute()
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
    os.environ.update(OMP_NUM_THREADS="1", NUMBA_NUM_THREADS="1", XDG_CACHE_HOME=str(out / "cache"))
    calls = (joblib.delayed(measure)(out, name, seed or [1, 2, 3]) for name in SETS)
    cells = pd.DataFrame(cell for own in joblib.Parallel(n_jobs=-1)(calls) for cell in own)
    table = cells.assign(acc=100 * cells["acc"]).groupby(["data", "tool"], sort=False)
    print(
        table.agg({"acc": ["mean", "std"], "cpu_seconds": ["first", "mean"]}).round(1).to_string()
    )


if __name__ == "__main__":
    typer.run(main)
