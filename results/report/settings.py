"""Which settings mattered, one by one and in pairs."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from results.report import charts
from results.report.blocks import Block, Chart, Figure, Panels
from results.report.effects import (
    MIN_EXPLAINED,
    MIN_TRIALS,
    Importance,
    importance,
    varied_settings,
)
from results.report.material import Material
from results.report.search import HOLLOW, trial_points
from results.tables.overview import state_of
from results.tables.parquet import Row
from results.tables.space import Range
from results.tables.words import score, value_name

MAX_PAIRED = 5
BINS = 5
PANEL_HEIGHT = 240


def settings(material: Material) -> Iterator[Block]:
    varied = {method: varied_settings(material, method) for method in material.methods}
    found = [item for method in varied if (item := importance(material, method))]
    if any(varied.values()):
        yield _importances(material, found)
    yield from _pairs(material, varied | {item.method: list(item.shares) for item in found})
    names = dict.fromkeys(name for own in varied.values() for name in own)
    figures = {name: _against_objective(material, name) for name in names}
    if len({row["method"] for row in material.leaderboard}) > 1:
        figures = {"method": _by_method(material), **figures}
    if figures:
        yield Panels(f"Each setting against {material.objective}", HOLLOW, figures)


def _importances(material: Material, found: list[Importance]) -> Block:
    title = "Which settings mattered"
    if not found:
        return Block(title, f"To tell takes {MIN_TRIALS} trials of a method, with unlike scores.")
    names: list[str] = []
    traces = []
    for item in found:
        style: charts.Options = {"color": charts.colour(material.methods.index(item.method))}
        if item.explained < MIN_EXPLAINED:
            style = {"color": "#fff", "line": {"color": charts.GREY, "width": 1}}
        notes = (f"{item.method}, {name}: {share:.0%}" for name, share in item.shares.items())
        places = range(len(names), len(names) + len(item.shares))
        traces.append(charts.bars(item.shares.values(), places, item.method, notes, marker=style))
        names += item.shares
    x = charts.axis("share within the method", tickformat=".0%")
    caption = "What a random forest relies on to predict a trial's rank."
    if weak := [f"{i.method} ({i.trials} trials)" for i in found if i.explained < MIN_EXPLAINED]:
        caption += f" For {', '.join(weak)} it does no better than chance, so ignore hollow bars."
    return Chart(title, caption, {"": charts.bar_rows(names, traces, x, barmode="overlay")})


def _by_method(material: Material) -> Figure:
    """On its side, so that the names fit. It is also the key to the other panels' marks."""
    methods, rows = material.methods, material.leaderboard
    traces = trial_points(material, rows, lambda row: _spread(methods.index(row["method"]), row))
    turned = (trace | {"x": trace["y"], "y": trace["x"]} for trace in traces)
    y = charts.named_axis(methods, range=[len(methods) - 0.5, -0.5])
    return charts.figure(turned, charts.axis(), y, height=PANEL_HEIGHT, showlegend=False)


def _against_objective(material: Material, name: str) -> Figure:
    drawn = material.parameters
    rows = [row for row in material.leaderboard if name in drawn[row["trial"]]]
    ranges = [material.space.ranges[row["method"]][name] for row in rows]
    values = {row["trial"]: drawn[row["trial"]][name] for row in rows}
    if all(allowed.is_numeric for allowed in ranges) and any(r.kind != "choice" for r in ranges):
        is_log = all(allowed.kind == "log" for allowed in ranges)
        x = charts.log_axis("", values.values()) if is_log else charts.axis()
        return _panel(trial_points(material, rows, lambda row: values[row["trial"]]), x)
    levels = _in_order(set(values.values()))
    traces = trial_points(material, rows, lambda r: _spread(levels.index(values[r["trial"]]), r))
    return _panel(traces, charts.named_axis(list(map(value_name, levels))))


def _panel(traces: Iterator[charts.Options], x: charts.Options) -> Figure:
    return charts.figure(traces, x, charts.axis(), height=PANEL_HEIGHT, showlegend=False)


def _spread(level: int, trial: Row) -> float:
    """Move a mark aside, so that trials with one score do not hide each other."""
    return level + (trial["trial"] * 0.618 % 1 - 0.5) * 0.4


def _in_order(values: set[Any]) -> list[Any]:
    return sorted(values, key=lambda value: (value is None, value))


def _pairs(material: Material, varied: dict[str, list[str]]) -> Iterator[Block]:
    """`varied` has each method's settings, the most important first."""
    choices = {}
    for method in sorted(varied, key=lambda method: -len(material.ranked_of(method))):
        for across, up in combinations(varied[method][:MAX_PAIRED], 2):
            prefix = f"{method}: " if material.methods[1:] else ""
            if figure := _heat_map(material, method, across, up):
                choices[f"{prefix}{across} × {up}"] = figure
    if choices:
        caption = f"The best {material.objective} in each cell. Only complete trials count."
        yield Chart("Two settings together", caption, choices)


def _heat_map(material: Material, method: str, across: str, up: str) -> Figure | None:
    drawn, ranges = material.parameters, material.space.ranges[method]
    rows = [row for row in material.ranked_of(method) if state_of(row) == "complete"]
    rows = [row for row in rows if {across, up} <= drawn[row["trial"]].keys()]
    if len(rows) < 2:
        return None
    (columns, x_names), (lines, y_names) = (
        _binned(ranges[name], [drawn[row["trial"]][name] for row in rows]) for name in (across, up)
    )
    best = np.full((len(y_names), len(x_names)), np.nan)
    np.fmax.at(best, (lines, columns), [row["objective"] for row in rows])
    texts = [["" if np.isnan(value) else score(value) for value in line] for line in best]
    x, y = charts.named_axis(x_names, across), charts.named_axis(y_names, up)
    return charts.heat_map(best, texts, x, y)


def _binned(allowed: Range, values: list[Any]) -> tuple[list[int], list[str]]:
    """Return each value's bin, and the bins' names, which are of the values in them."""
    is_few = allowed.kind == "choice" or len(set(values)) <= BINS
    keys = values if is_few else [min(int(allowed.position(v) * BINS), BINS - 1) for v in values]
    used, names = _in_order(set(keys)), []
    for key in used:
        inside = _in_order({value for value, own in zip(values, keys, strict=True) if own == key})
        ends = (
            f"{v:.2g}" if isinstance(v, float) else value_name(v) for v in (inside[0], inside[-1])
        )
        names.append("–".join(dict.fromkeys(ends)))
    return [used.index(key) for key in keys], names
