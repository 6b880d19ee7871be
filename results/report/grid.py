"""A grid's conditions side by side."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from results.report import charts
from results.report.blocks import Block, Chart, Figure, Listing
from results.tables import score_tables
from results.tables.overview import ConditionOverview
from results.tables.parquet import Row
from results.tables.ranking import candidates
from results.tables.score_tables import TextTable
from results.tables.words import SCORE_NAMES, cell_name, listed, score, setting

Cell = dict[str, Any]
Compared = list[tuple[Cell, Row]]


def short_cells(conditions: list[ConditionOverview]) -> list[Cell]:
    """Each condition's values of the grid, without the folders that all of its data lies in."""
    cells = [condition.info.grid for condition in conditions]
    if "data" not in cells[0]:
        return cells
    shared = posixpath.commonprefix([cell["data"].rstrip("/") for cell in cells])
    folder = re.compile(f"(?<![^ ]){re.escape(shared[: shared.rfind('/') + 1])}")  # Of each view.
    return [cell | {"data": folder.sub("", cell["data"])} for cell in cells]


def leading_score(conditions: list[ConditionOverview]) -> str | None:
    """The score against labels that says most, if every answer has it."""
    rows = [row for _, row in score_tables.compared_answers(conditions)]
    chosen = (condition.info.objective for condition in conditions if condition.info.labels_choose)
    known = (
        name for name in (*chosen, "acc") if rows and all(r.get(name) is not None for r in rows)
    )
    return next(known, None)


def grid(conditions: list[ConditionOverview]) -> Iterator[Block]:
    answers, cells = score_tables.compared_answers(conditions), short_cells(conditions)
    if not answers:
        return
    compared = [(cells[condition.number], row) for condition, row in answers]
    scores = score_tables.shown_scores(conditions, [row for _, row in answers])
    if len({condition.info.objective for condition in conditions}) > 1:
        scores = [name for name in scores if name != "objective"]
    names = {**SCORE_NAMES, "objective": conditions[0].info.objective}
    ordered = sorted(
        filter(scores.__contains__, names), key=lambda s: s != leading_score(conditions)
    )
    choices = {
        names[column] + about: _figure(part, column, names[column])
        for column in ordered
        for about, part in _by_data(compared).items()
    }
    splits = listed(dict.fromkeys(row["split"] for _, row in answers))
    caption = f"On the {splits} split."
    if any(row["answer"] == "repeats" for _, row in answers):
        caption += " The mean and standard deviation over the winner's repeats, not the ensemble."
    if "objective" in scores:
        caption += " A label-free objective compares only conditions that have the same data."
    if choices:
        yield Chart("Across the conditions", caption, choices, is_wide=True)
    headers, rows = score_tables.comparison(conditions)
    numbered = [
        [*map(setting, cell.values()), *row[len(cell) :], str(condition.number)]
        for (condition, _), (cell, _), row in zip(answers, compared, rows, strict=True)
    ]
    yield Listing("Each condition's answer", "", TextTable([*headers, "condition"], numbered))
    yield from _winners(conditions, cells)


def _winners(conditions: list[ConditionOverview], cells: list[Cell]) -> Iterator[Block]:
    winners = [row for each in conditions for row in candidates(each.trials)[:1]]
    if any(v is not None for row in winners for k, v in row.items() if k.startswith("param_")):
        headers, rows = score_tables.leaderboard(winners, conditions[0].info)
        lines = [
            [*map(setting, cells[winner["condition"]].values()), *row]
            for winner, row in zip(winners, rows, strict=True)
        ]
        caption = "The searched settings of each condition's best trial."
        yield Listing("The winners side by side", caption, TextTable([*cells[0], *headers], lines))


def _by_data(compared: Compared) -> dict[str, Compared]:
    """Split the conditions by data set if the grid has two more keys, for a chart each."""
    if "data" not in compared[0][0] or len(compared[0][0]) < 3:
        return {"": compared}
    parts = defaultdict(list)
    for cell, row in compared:
        rest = {key: value for key, value in cell.items() if key != "data"}
        parts[f" on {cell['data']}"].append((rest, row))
    return parts


def _figure(compared: Compared, column: str, title: str) -> Figure:
    """One key of the grid runs along the axis, and the others make the series."""
    cells = [cell for cell, _ in compared]
    across = max(cells[0], key=lambda key: _suits_an_axis(key, [cell[key] for cell in cells]))
    levels = list(dict.fromkeys(cell[across] for cell in cells))
    series = defaultdict(list)
    for cell, row in compared:
        name = cell_name({key: value for key, value in cell.items() if key != across})
        series[name].append((levels.index(cell[across]), row))
    is_ordered = _suits_an_axis(across, levels)[0]
    traces = []
    for number, (name, members) in enumerate(series.items()):
        shift = 0.3 * ((number + 0.5) / len(series) - 0.5)
        spreads = [row[f"{column}_std"] or 0 for _, row in members]
        traces.append(
            charts.points(
                (level + shift for level, _ in members),
                (row[column] for _, row in members),
                name,
                (f"{name} {score(row[column])}" for _, row in members),
                mode="lines+markers" if is_ordered else "markers",
                marker=charts.marker(number, size=10),
                error_y={"array": spreads, "visible": any(spreads), "color": charts.colour(number)},
            )
        )
    x = charts.named_axis(list(map(setting, levels)), across)
    return charts.figure(traces, x, charts.axis(title), height=360)


def _suits_an_axis(key: str, values: list[Any]) -> tuple[bool, int]:
    is_amount = key != "seed" and all(type(value) in (int, float) for value in values)
    return is_amount and len(set(values)) > 1, len(set(values))
