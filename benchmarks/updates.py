"""How well `consweep update` finds a new topic, and whether it makes one up.

Usage: python benchmarks/updates.py OUT [--seed S]...

For each held-out set and seed, one class is kept out of a first run. New rows are then added: once
with that class as a sixth of them, and twice without it.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

import consweep

import auto_data
from auto_runs import Cell, command

SETS = (
    *("sentences/stackoverflow", "sentences/tweets"),
    *("tables/coil20", "tables/date_fruit", "tables/wireless"),
)
OLD_ROWS, NEW_ROWS, MIN_TOPIC_ROWS = 1200, 300, 30


def table_of(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    if name.startswith("sentences"):
        table = pd.read_csv(auto_data.SHARED / "suite" / f"{name}.csv")
        return table[["text"]], table["label"].to_numpy()
    data = auto_data.load(name)
    return pd.DataFrame(data.views[0]).add_prefix("x"), data.labels


def measure(name: str, seed: int, folder: Path) -> list[Cell]:
    (table, labels), random = table_of(name), np.random.default_rng(seed)
    classes, sizes = np.unique(labels, return_counts=True)
    order, topic = random.permutation(len(labels)), random.choice(classes[sizes >= MIN_TOPIC_ROWS])
    of_topic, others = order[labels[order] == topic], order[labels[order] != topic]
    sixth = min(NEW_ROWS // 6, len(of_topic), len(others) // 24)
    first, second, old = np.split(others[: 12 * sixth + OLD_ROWS], [6 * sixth, 12 * sixth])
    folder.mkdir(parents=True)

    def written(rows: np.ndarray, file: str) -> Path:
        table.iloc[rows].assign(id=[f"r{row}" for row in rows]).to_parquet(
            folder / file, index=False
        )
        return folder / file

    options = ["--clusters", len(set(labels[old])), "--seed", seed, "--address", "none"]
    command("run", "auto", "--data", written(old, "old.parquet"), *options, "--out", folder / "old")
    before, cells = consweep.Result(folder / "old").predictions["cluster"], []
    for number, added in enumerate([np.r_[first[sixth:], of_topic[:sixth]], first, second]):
        out = folder / f"new {number}"
        command("update", folder / "old", written(np.r_[old, added], "grown.parquet"), "--out", out)
        result = consweep.Result(out)
        after, proposed = result.predictions["cluster"], result.clusters.query("is_new")["cluster"]
        is_in_new, is_topic = after[len(old) :].isin(proposed).to_numpy(), labels[added] == topic
        found = (
            {
                "topic's rows found": is_in_new[is_topic].mean(),
                "others taken": is_in_new[~is_topic].mean(),
            }
            if is_topic.any()
            else {"none made up": proposed.empty}
        )
        cells.append(
            {"data": name, "old rows unmoved": (after[: len(old)] == before).mean(), **found}
        )
    return cells


def main(out: Path, seed: Annotated[list[int] | None, typer.Option()] = None) -> None:
    jobs = [(name, number) for name in SETS for number in seed or (1, 2)]
    cells = pd.DataFrame(c for name, n in jobs for c in measure(name, n, out / f"{name} {n}"))
    means = cells.set_index("data").astype(float).groupby("data", sort=False).mean()
    print((100 * pd.concat([means, means.mean().to_frame("mean").T])).round(1).to_string())


if __name__ == "__main__":
    typer.run(main)
