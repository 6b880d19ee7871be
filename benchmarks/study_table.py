"""Prints a study's results as a Markdown table, with the mean and spread over seeds.

Usage: python benchmarks/study_table.py OUT SPLIT SCORE... [--answer consensus]

The seeds are those of the grid or else the winner's repeats, so that the luck which made a trial
the winner is not counted.
"""

import sys

import pandas as pd
import typer

import consweep


def table(out: str, split: str, scores: list[str], answer: str) -> pd.DataFrame:
    rows = consweep.Result(out).summary.query("split == @split")
    if rows.empty:
        sys.exit(f"{out} has no answers for the split '{split}'. Has the study finished?")
    keys = [name for name in rows if name.startswith("grid_") and name != "grid_seed"]
    if "grid_seed" in rows:
        by_cell = rows.query("answer == @answer").groupby(keys or ["split"], sort=False)[scores]
        means, spreads = by_cell.mean(), by_cell.std()
    else:
        repeats = rows.query("answer == 'repeats'").set_index(keys)
        means = repeats[scores]
        spreads = repeats[[f"{name}_std" for name in scores]].set_axis(scores, axis=1)
    return (means.map("{:.3f}".format) + " ± " + spreads.map("{:.3f}".format)).reset_index()


def main(out: str, split: str, scores: list[str], answer: str = "winner") -> None:
    found = table(out, split, scores, answer)
    for row in [found.columns.str.removeprefix("grid_"), ["---"] * found.shape[1], *found.values]:
        print("|", " | ".join(map(str, row)), "|")


if __name__ == "__main__":
    typer.run(main)
