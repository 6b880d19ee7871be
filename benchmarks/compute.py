"""What a user gets: the answer's accuracy against compute, in real sweeps on held-out problems.

Usage: python benchmarks/compute.py [--seeds N] [--presets]

Random search has no portfolio and no pruning, and its answer is made in the same way. A classifier
is scored on rows that its sweep never saw. With --presets, each method's preset is searched in
place of its wide space.
"""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

import joblib
import pandas as pd
import typer

import consweep
from orchestration.environment import variables
from results.tables.parquet import Row

from search_problems import HELD_OUT, SearchProblem

FIRST_SEED = 1000
BUDGETS, PRESET_BUDGETS = (5, 20), (8,)
SEARCHES = {
    "default": {},
    "random search": {"sampler": "random", "pruning": False, "portfolio": False},
}
PRESET_SEARCHES = {"default": {}, "no portfolio": {"portfolio": False}}


def measured(problem: SearchProblem, search: str, seed: int, presets: bool) -> list[Row]:
    given, test, rows = problem.given, problem.later_rows, []
    is_classifier = problem.method == "score"
    changes = (PRESET_SEARCHES if presets else SEARCHES)[search]
    with tempfile.TemporaryDirectory() as folder, variables(LOKY_MAX_CPU_COUNT="1"):
        for trials in PRESET_BUDGETS if presets else BUDGETS:
            result = consweep.run(
                problem.method if presets else problem.space_file,
                data=given.data,
                labels=given.labels,
                test=test.data if is_classifier else None,
                test_labels=test.labels if is_classifier else None,
                trials=trials,
                seed=seed,
                overrides=problem.overrides | changes | problem.objective,
                address="none",
                out=f"{folder}/out",
                progress=False,
            )
            scores = result.summary.set_index(["answer", "split"])["acc"]
            found = {"ACC": 100 * scores["consensus", "test" if is_classifier else "train"]}
            found["CPU-seconds"] = result.trials["cpu_seconds"].sum()
            rows.append({"problem": str(problem), "search": search, "trials": trials, **found})
    print(rows[-1], flush=True)
    return rows


def answers(seeds: int, presets: bool) -> pd.DataFrame:
    searches = PRESET_SEARCHES if presets else SEARCHES
    cells = [(p, name, FIRST_SEED + n) for n, p, name in product(range(seeds), HELD_OUT, searches)]
    with ProcessPoolExecutor(joblib.cpu_count(), multiprocessing.get_context("spawn")) as pool:
        found = pool.map(partial(measured, presets=presets), *zip(*cells, strict=True))
        return pd.DataFrame([row for rows in found for row in rows])


def against_random(seeds: int = 2) -> dict[str, float]:
    means = answers(seeds, presets=False).groupby(["trials", "search"])["ACC"].mean()[BUDGETS[-1]]
    return {"acc_over_random": means["default"] - means["random search"]}


def main(seeds: int = 2, presets: bool = False) -> None:
    table = answers(seeds, presets).pivot_table(index="problem", columns=["trials", "search"])
    table.loc["mean"] = table.mean()
    print(table.round(1).to_string())


if __name__ == "__main__":
    typer.run(main)
