"""A grid's conditions side by side."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from results import score_tables
from results.overview import ConditionOverview
from results.report import charts
from results.report.blocks import Block, Chart, Figure, Listing
from results.tables import Row
from results.words import SCORE_NAMES, score, setting

Compared = list[tuple[ConditionOverview, Row]]


def grid(conditions: list[ConditionOverview]) -> Iterator[Block]:
    compared = score_tables.compared_answers(conditions)
    if not compared:
        yield Block("No comparison yet", "No condition has its answer.")
        return
    scores = score_tables.shown_scores(conditions, [row for _, row in compared])
    if len({condition.info.objective for condition in conditions}) > 1:
        scores = [name for name in scores if name != "objective"]
    names = {**SCORE_NAMES, "objective": conditions[0].info.objective}
    choices = {names[s]: _figure(compared, s, names[s]) for s in names if s in scores}
    caption = "A bar is the standard deviation over the winner's repeats, where it has any."
    if "objective" in scores:
        caption += " A label-free objective compares only conditions that have the same data."
    if choices:
        yield Chart("Across the conditions", caption, choices, is_wide=True)
    yield Listing("Each condition's answer", "", score_tables.comparison(conditions))


def _figure(compared: Compared, column: str, title: str) -> Figure:
    """One key of the grid runs along the axis, and the others make the series."""
    cells = [condition.info.grid for condition, _ in compared]
    across = max(cells[0], key=lambda key: _suits_an_axis(key, [cell[key] for cell in cells]))
    levels = list(dict.fromkeys(cell[across] for cell in cells))
    series = defaultdict(list)
    for cell, (_, row) in zip(cells, compared, strict=True):
        name = ", ".join(f"{key}={setting(value)}" for key, value in cell.items() if key != across)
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
