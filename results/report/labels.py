"""How the answer compares with the labels, where there are any."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.stats import spearmanr

from results.report import charts
from results.report.blocks import Block, Chart
from results.report.material import Material
from results.report.search import HOLLOW, trial_points
from results.tables.score_tables import answer_name

MAX_CLASSES = 50
MAX_POINTS = 2000


def confusion(material: Material) -> Iterator[Block]:
    task = material.condition.info.task
    is_named = task.trains_on_labels
    known = material.predictions.dropna(subset="truth")
    known = known[known["hint"].isna()] if material.condition.info.hints else known
    # A classifier has seen the labels of its training rows.
    split = "validation" if is_named and (known["split"] == "validation").any() else "train"
    known = known[known["split"] == split]
    if known.empty:
        return
    counts = known.groupby(["truth", task.column]).size()
    sizes = known["truth"].value_counts()
    largest = sizes.index[:MAX_CLASSES]
    order = [row["label"] for row in material.condition.classes if row["label"] in largest]
    table = counts.loc[largest].unstack(fill_value=0).loc[list(dict.fromkeys([*order, *largest]))]
    table = _diagonal_first(table, is_named=is_named)
    shares = table.div(sizes[table.index], axis=0).to_numpy()
    texts = [[str(count or "") for count in line] for line in table.to_numpy()]
    x = charts.named_axis(list(table.columns), "predicted" if is_named else task.noun)
    y = charts.named_axis(list(table.index), "label", range=[len(table) - 0.5, -0.5])
    caption = f"Samples of the {split} split, shaded by their share of the label."
    if len(sizes) > len(table):
        caption += f" These are the largest {len(table)} of {len(sizes):,} classes."
    figure = charts.heat_map(shares, texts, x, y, zmin=0, zmax=1)
    yield Chart("Confusion matrix", caption, {"": figure}, is_wide=len(table) > 20)


def _diagonal_first(table: pd.DataFrame, *, is_named: bool) -> pd.DataFrame:
    if is_named:
        matched = list(table.index)
    else:
        matched = list(table.columns[linear_sum_assignment(table, maximize=True)[1]])
    rest = table.sum().drop(matched, errors="ignore").nlargest(MAX_CLASSES - len(matched))
    return table.reindex(columns=[*matched, *rest.index], fill_value=0)


def recall_by_size(material: Material) -> Iterator[Block]:
    condition = material.condition
    rows = [row for row in condition.classes if row["split"] == condition.telling_split]
    rows = [row for row in rows if row["recall"] is not None and row["training_samples"]]
    if not rows:
        return
    leading = "consensus" if any(row["answer"] == "consensus" for row in rows) else "model"
    traces = []
    for number, answer in enumerate((leading, "winner")):
        own = [row for row in rows if row["answer"] == answer][: material.most(MAX_POINTS)]
        if summary := material.answer(answer, condition.telling_split):
            xs, ys = ([row[name] for row in own] for name in ("training_samples", "recall"))
            notes = (f"{charts.shortened(row['label'])}: {row['recall']:.2f}" for row in own)
            style = charts.marker(number, size=11 - 4 * number)
            traces.append(
                charts.points(xs, ys, answer_name(summary, condition), notes, marker=style)
            )
    sizes, title = [row["training_samples"] for row in rows], "training samples in the class"
    x = charts.axis(title, range=[0, 1.06 * max(sizes)])
    if max(sizes) > 10 * min(sizes):
        x = charts.log_axis(title, sizes)
    figure = charts.figure(traces, x, charts.axis("recall", range=[-0.04, 1.04]), height=360)
    caption = "One mark for each class. Low marks on the left are small classes that get lost."
    yield Chart("Recall by class size", caption, {"": figure})


def objective_against_accuracy(material: Material) -> Iterator[Block]:
    rows = [row for row in material.leaderboard if row["acc"] is not None]
    if material.condition.info.labels_choose or not rows:
        return
    caption = "The objective ranked the trials without the labels."
    pairs = np.array([(row["objective"], row["acc"]) for row in rows])
    if len(rows) > 3 and np.ptp(pairs, axis=0).all():
        caption += f" Its rank correlation with ACC is {spearmanr(pairs).statistic:.2f}."
    traces = trial_points(material, rows, lambda row: row["objective"], "acc")
    figure = charts.figure(
        traces, charts.axis(material.objective), charts.axis("ACC", maxallowed=1.05), height=360
    )
    yield Chart("The label-free objective against ACC", f"{caption} {HOLLOW}", {"": figure})
