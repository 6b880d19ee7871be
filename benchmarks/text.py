"""`auto` on raw texts, beside the usual tools on the same model's embeddings.

Usage: python benchmarks/text.py [SEEDS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import HDBSCAN
from sklearn.neighbors import KNeighborsClassifier

import consweep

import auto_data
import auto_peers
from auto_runs import command, scores

SETS = ("stackoverflow", "tweets", "snippets")
SMALLEST_CLUSTERS = (10, 30, 60, 100)


def ours(name: str, seed: int) -> float:
    """The file that the command reads has no labels, and its rows are shuffled."""
    table = pd.read_csv(auto_data.SHARED / "suite" / "sentences" / f"{name}.csv")
    table = table.sample(frac=1, random_state=0)
    classes, labels = np.unique(table["label"], return_inverse=True)
    with tempfile.TemporaryDirectory() as folder:
        file, out = Path(folder, "texts.csv"), Path(folder, "out")
        table[["text"]].to_csv(file, index=False)
        options = ("--clusters", len(classes), "--seed", seed, "--address", "none", "--out", out)
        command("run", "auto", "--data", file, *options)
        answer = consweep.Result(out).predictions
    return scores(answer["cluster"].to_numpy(), labels[answer["row"]])["acc"]


def umap_hdbscan(x: np.ndarray, seed: int) -> list[np.ndarray]:
    """With BERTopic's UMAP, at several sizes of the smallest cluster. Noise joins its nearest."""
    from umap import UMAP

    layout = UMAP(15, 5, "cosine", min_dist=0, random_state=seed).fit_transform(x)
    answers = [HDBSCAN(size, copy=True).fit_predict(layout) for size in SMALLEST_CLUSTERS]
    return [
        KNeighborsClassifier(1).fit(layout[found >= 0], found[found >= 0]).predict(layout)
        for found in answers
    ]


def peers(name: str, seed: int) -> dict[str, float]:
    """The labels pick each one's best preprocessing or setting."""
    data = auto_data.load(f"sentences/{name}")
    scaled = auto_peers.preprocessings(data).values()
    answers = {
        "k-means": [auto_peers.kmeans(x, data.clusters, seed) for x in scaled],
        "UMAP + HDBSCAN": umap_hdbscan(data.views[0], seed),
    }
    return {
        peer: max(scores(found, data.labels)["acc"] for found in tried)
        for peer, tried in answers.items()
    }


if __name__ == "__main__":
    seeds = range(int(next(iter(sys.argv[1:]), 3)))
    for name in SETS:
        runs = 100 * pd.DataFrame({"auto": ours(name, seed), **peers(name, seed)} for seed in seeds)
        print(name, runs.agg(["mean", "std"]).round(1).to_dict("list"), flush=True)
