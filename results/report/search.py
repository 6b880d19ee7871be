"""The course of the search: its leaders, its progress and its failures."""

from collections.abc import Callable, Iterator

import numpy as np

from results.report import charts
from results.report.blocks import Block, Chart, Excerpts, Listing
from results.report.material import Material
from results.tables import score_tables
from results.tables.overview import failures_by_cause, state_of, trial_counts
from results.tables.parquet import Row
from results.tables.ranking import candidates
from results.tables.score_tables import TextTable
from results.tables.words import score

MAX_LISTED = 500
MAX_POINTS = 600
MAX_CAUSES = 20
MAX_ERROR_LETTERS = 600
MAX_TRACEBACK_LETTERS = 8000
HOLLOW = "Hollow marks are trials that were pruned or collapsed."


def trial_points(
    material: Material, rows: list[Row], x_of: Callable[[Row], float], y: str = "objective"
) -> Iterator[charts.Options]:
    """One trace for each method, which has the same colour and shape in every chart."""
    shown = material.thinned(rows, MAX_POINTS)
    for number, method in enumerate(material.methods):
        own = [row for row in shown if row["method"] == method]
        if not own:
            continue
        style = charts.marker(number, opacity=0.85)
        shapes = [style["symbol"] + ("" if state_of(r) == "complete" else "-open") for r in own]
        notes = (f"trial {row['trial']}, {state_of(row)}: {score(row[y])}" for row in own)
        ys = (row[y] for row in own)
        yield charts.points(map(x_of, own), ys, method, notes, marker=style | {"symbol": shapes})


def leaderboard(material: Material) -> Iterator[Block]:
    ranked = material.leaderboard
    if not ranked:
        return
    rows = ranked[: material.most(MAX_LISTED)]
    headers, cells = score_tables.leaderboard(rows, material.condition.info)
    timed = [[*line, f"{row['seconds']:.1f}"] for line, row in zip(cells, rows, strict=True)]
    table = (
        TextTable(headers, cells)
        if "seconds" in headers
        else TextTable([*headers, "seconds"], timed)
    )
    count = f"The best {len(rows):,} of {len(ranked):,}" if ranked[len(rows) :] else "All"
    caption = (
        f"{count} scored trials ({trial_counts(ranked)}), ranked by {material.objective}. Click a "
        "heading to sort."
    )
    yield Listing("Leaderboard", caption, table)


def spent_by_trial(material: Material) -> dict[int, float]:
    """The device-seconds of each searched trial and of all that started before it."""
    rows = [row for row in material.condition.trials if row["role"] == "search"]
    totals = np.cumsum([row["device_seconds"] for row in rows])
    return {row["trial"]: total for row, total in zip(rows, totals, strict=True)}


def progress(material: Material) -> Iterator[Block]:
    if material.best is None or material.best.get("copy_of") is not None:
        return
    spent = spent_by_trial(material)
    total = max(spent.values())
    unit, seconds = ("hours", 3600) if total > 7200 else ("minutes", 60)
    unit, seconds = ("seconds", 1) if total < 120 else (unit, seconds)
    sound = sorted(candidates(material.condition.trials), key=lambda row: row["trial"])
    best = np.maximum.accumulate([row["objective"] for row in sound])
    rises = np.flatnonzero(np.diff(best, prepend=-np.inf))
    xs = [*(spent[sound[n]["trial"]] / seconds for n in rises), total / seconds]
    style = {"color": charts.INK, "shape": "hv", "width": 1.5}
    traces = [
        charts.line(xs, [*best[rises], best[-1]], "best so far", line=style),
        *trial_points(material, material.leaderboard, lambda row: spent[row["trial"]] / seconds),
    ]
    device = "GPU" if material.best["device"] == "gpu" else "core"
    x, y = charts.axis(f"{device}-{unit}", rangemode="tozero"), charts.axis(material.objective)
    caption = f"A line that has long been flat says that more trials would add little. {HOLLOW}"
    yield Chart("Best so far against compute", caption, {"": charts.figure(traces, x, y)})


def failures(material: Material) -> Iterator[Block]:
    causes = failures_by_cause(material.condition.trials)
    if not causes:
        return
    rows = [
        [
            str(len(group)),
            charts.shortened(group[0]["error"], MAX_ERROR_LETTERS),
            charts.shortened(material.described(group[0]), MAX_ERROR_LETTERS),
            ", ".join(str(row["trial"]) for row in group[1:9]) + ("…" if group[9:] else ""),
        ]
        for group in causes[:MAX_CAUSES]
    ]
    caption = "Errors that differ only in their numbers count as one cause."
    yield Listing("Failures", caption, TextTable(["trials", "cause", "first in", "also in"], rows))
    firsts = [group[0] for group in causes[:MAX_CAUSES] if group[0].get("traceback")]
    if texts := {f"trial {r['trial']}": r["traceback"][-MAX_TRACEBACK_LETTERS:] for r in firsts}:
        yield Excerpts("Tracebacks", "Of the first trial with each cause.", texts)
