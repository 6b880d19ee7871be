"""The `concurl` preset in packs of eight and alone: its trials an hour, and its answer's ACC.

Usage: python benchmarks/fused_search.py [SEEDS]
"""

import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import joblib
import pandas as pd

import consweep
from orchestration.environment import variables

import auto_data

DATA = "long_tail/coil20"


def searched(fuse: int, seed: int) -> dict[str, float]:
    """On one core. The labels only add scores."""
    data = auto_data.load(DATA)
    with tempfile.TemporaryDirectory() as out, variables(OMP_NUM_THREADS="1"):
        given = {"data": data.views, "labels": data.labels, "clusters": data.clusters}
        options = {"seed": seed, "address": "none", "out": out, "progress": False}
        result = consweep.run("concurl", overrides={"resources.fuse": fuse}, **given, **options)
        trials, answer = result.trials, result.summary.query("answer == 'consensus'")
    found = {"trials_an_hour": 3600 / trials["seconds"].mean(), "acc": 100 * answer["acc"].item()}
    print(f"fuse {fuse}, seed {seed}: {found}", flush=True)
    return {"fuse": fuse, **found}


def against_alone(seeds: int = 2) -> dict[str, float]:
    with ProcessPoolExecutor(joblib.cpu_count(), multiprocessing.get_context("spawn")) as pool:
        runs = [pool.submit(searched, fuse, seed) for seed, fuse in product(range(seeds), (1, 8))]
    means = pd.DataFrame(run.result() for run in runs).groupby("fuse").mean()
    return {
        "fused_trials_an_hour_vs_alone": means["trials_an_hour"][8] / means["trials_an_hour"][1],
        "fused_acc": means["acc"][8],
        "alone_acc": means["acc"][1],
    }


if __name__ == "__main__":
    print(against_alone(*map(int, sys.argv[1:])))
