"""Compares rules for ranking and voting on the stored trials of `auto_table.py`. Trains nothing.

Usage: python benchmarks/auto_rules.py OUT

Each data set is scored under the rule that is best on all the others. Sets that are drawn from the
same samples are left out together.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import typer

import consweep
from results.tables.ranking import candidates
from training.clustering.consensus import vote, weights_by_separation
from training.clustering.ensembles import SEPARATION_MARGIN
from training.evaluation.metrics import label_scores, pairwise_nmi
from training.graph.partitions import size_bonus

import auto_data

MEMBERS = (8, 16)
SHARPNESS = (0, 6, 12, 24)


@dataclass(frozen=True)
class Pool:
    assignments: np.ndarray
    separation: np.ndarray
    clusters: int

    def with_bonus(self, weight: float, reach: float) -> np.ndarray:
        """Separation, had its bonus for equal sizes this weight and reach."""
        changes = [
            size_bonus(a, self.clusters, weight, reach) - size_bonus(a, self.clusters)
            for a in self.assignments
        ]
        return self.separation + changes

    def mean_nmi(self) -> np.ndarray:
        def with_others(own: np.ndarray) -> float:
            pairs = (np.stack([own, other]) for other in self.assignments)
            return np.mean([pairwise_nmi(pair, self.clusters, 0) for pair in pairs])

        return np.array(list(map(with_others, self.assignments)))


RANKINGS: dict[str, Callable[[Pool], np.ndarray]] = {
    "no bonus": partial(Pool.with_bonus, weight=0, reach=1),
    **{
        f"bonus {weight} up to {reach}": partial(Pool.with_bonus, weight=weight, reach=reach)
        for weight, reach in product((0.005, 0.01, 0.02), (0.1, 10))
    },
    "mean NMI": Pool.mean_nmi,
}


def scores_of(folder: Path) -> Iterator[dict[str, object]]:
    name = folder.name.rpartition(" ")[0]
    data, result = auto_data.load(name), consweep.Result(folder)
    trials = candidates(result.trials.replace({np.nan: None}).to_dict("records"))
    by_trial = result.assignments.groupby("trial")["cluster"]
    assignments = np.stack([by_trial.get_group(row["trial"]) for row in trials])
    pool = Pool(assignments, np.array([row["objective"] for row in trials]), data.clusters)
    leak = 1 + size_bonus(assignments[0], data.clusters) - pool.separation[0]
    for ranking, score in RANKINGS.items():
        values = score(pool)
        order = np.argsort(-values, kind="stable")
        for members, sharpness in [(1, 0), *product(MEMBERS, SHARPNESS)]:
            chosen = order[values[order] >= values.max() - SEPARATION_MARGIN][:members]
            weights = weights_by_separation(values[chosen], leak, sharpness)
            found = vote(assignments[chosen], weights, data.clusters).assignments
            acc = 100 * label_scores(found, data.labels)["acc"]
            yield {
                "data": name,
                "rule": f"{ranking}, {members} members, sharpness {sharpness}",
                "acc": acc,
            }


def main(out: Path) -> None:
    finished = (f for f in sorted((out / "sweeps").iterdir()) if len(consweep.Result(f).summary))
    rows = pd.DataFrame(row for folder in finished for row in scores_of(folder))
    table = rows.pivot_table("acc", "rule", "data")
    origins = table.columns.str.replace("USPS images", "Hdigit").str.split(",").str[0]
    rules = [table.loc[:, origins != origin].mean(axis=1).idxmax() for origin in origins]
    left_out = pd.DataFrame({"rule": rules}, index=table.columns)
    left_out["acc"] = [table.loc[rule, name] for name, rule in left_out["rule"].items()]
    print(left_out.round(1).to_string(), f"\nmean, left out: {left_out['acc'].mean():.2f}\n")
    print(table.mean(axis=1).sort_values(ascending=False).round(2).to_string())


if __name__ == "__main__":
    typer.run(main)
