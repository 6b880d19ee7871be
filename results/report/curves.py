"""What happened epoch by epoch: the scores of all trials, and each method's own columns."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from results.report import charts
from results.report.blocks import Block, Chart, Listing, Panels
from results.report.material import Material
from results.tables.overview import state_of
from results.tables.schemas import table_schemas
from results.tables.score_tables import TextTable
from results.tables.words import setting

MAX_CURVES = 80
MAX_POINTS = 100
LEADERS = 3
_COMMON_COLUMNS = set(table_schemas({}, {}, ())["epochs"].names)
_LINES = {
    "pruned": {"color": charts.GREY, "width": 1.2, "dash": "dot"},
    "failed": {"color": charts.COLOURS[5], "width": 1.2, "dash": "dash"},
    "collapsed": {"color": charts.COLOURS[3], "width": 1.2, "dash": "dot"},
    "complete": {"color": charts.COLOURS[4], "width": 1.2},
    "unfinished": {"color": charts.COLOURS[1], "width": 1.5, "dash": "dashdot"},
    "best": {"color": charts.COLOURS[0], "width": 3},
}


def learning_curves(material: Material) -> Iterator[Block]:
    epochs = material.frame("epochs")
    states = {row["trial"]: state_of(row) for row in material.leaderboard}
    states |= {row["trial"]: state_of(row) for row in material.condition.trials}
    repeats = [row["trial"] for row in material.condition.trials if row["role"] == "repeat"]
    trained = (
        epochs[epochs["loss"].notna() & ~epochs["trial"].isin(repeats)]["trial"].unique().tolist()
    )
    places = {trial: place for place, trial in enumerate(states)}
    trained.sort(key=lambda trial: places.get(trial, -1))
    shown = {n: states.get(n, "unfinished") for n in material.thinned(trained, MAX_CURVES)}
    if material.best and material.best["trial"] in shown:
        shown[material.best["trial"]] = "best"
    histories = dict(iter(epochs[epochs["trial"].isin(shown)].groupby("trial")))
    choices = {}
    for column, name in {"objective": material.objective, "loss": "loss", "acc": "ACC"}.items():
        traces = [
            _curves({n: histories[n] for n in shown if shown[n] == state}, column, state)
            for state in _LINES
        ]
        if drawn := [trace for trace in traces if trace["x"]]:
            x, y = charts.axis("epoch"), charts.axis(name)
            choices[name] = charts.figure(drawn, x, y, showlegend=True)
    if choices:
        count = f"{len(shown):,} of the {len(trained):,}" if trained[len(shown) :] else "The"
        caption = (
            f"{count} searched trials that train a network. A cross marks where one was stopped."
        )
        yield Chart("Learning curves", caption, choices)


def _curves(histories: dict[int, pd.DataFrame], column: str, state: str) -> charts.Options:
    """All trials of one state are one trace, with gaps between them."""
    xs: list[float] = []
    ys: list[float] = []
    notes: list[str] = []
    sizes: list[int] = []
    is_stopped = state in ("pruned", "failed")
    for trial, history in histories.items():
        if len(known := _known(history, column)):
            xs += [*known["epoch"], np.nan]
            ys += [*known[column], np.nan]
            notes += [f"trial {trial}"] * (len(known) + 1)
            sizes += [0] * (len(known) - 1) + [7 if is_stopped else 5, 0]
    style, shape = _LINES[state], "x" if is_stopped else "circle"
    ends = {"color": style["color"], "symbol": shape, "size": sizes, "opacity": 1}
    return charts.points(xs, ys, state, notes, mode="lines+markers", line=style, marker=ends)


def _known(history: pd.DataFrame, column: str) -> pd.DataFrame:
    known = history.loc[history[column].notna(), ["epoch", column]]
    return known.iloc[np.linspace(0, len(known) - 1, min(len(known), MAX_POINTS)).astype(int)]


def diagnostics(material: Material) -> Iterator[Block]:
    """A method's own columns are those that not every sweep has."""
    epochs = material.frame("epochs")
    own = [c for c in epochs if c not in _COMMON_COLUMNS and not c.startswith("grid_")]
    for method in material.methods:
        leaders = [row["trial"] for row in material.ranked_of(method)[:LEADERS]]
        histories = {trial: epochs[epochs["trial"] == trial] for trial in leaders}
        counts = {c: max((h[c].count() for h in histories.values()), default=0) for c in own}
        whose = f"Its best trial{'s' * (len(leaders) > 1)}, by epoch."
        if changing := [column for column in own if counts[column] > 1]:
            figures = {column: _diagnostic(histories, column) for column in changing}
            yield Panels(method, whose, figures)
        if single := [column for column in own if counts[column] == 1]:
            rows = [[c, *(_last(history[c]) for history in histories.values())] for c in single]
            table = TextTable(["column", *(f"trial {trial}" for trial in leaders)], rows)
            yield Listing(f"{method}: measured once", "", table)


def _diagnostic(histories: dict[int, pd.DataFrame], column: str) -> charts.Figure:
    traces = []
    for number, (trial, history) in enumerate(histories.items()):
        known = _known(history, column)
        style = {"color": charts.colour(number), "dash": ("solid", "dash", "dot")[number]}
        traces.append(charts.line(known["epoch"], known[column], f"trial {trial}", line=style))
    return charts.figure(traces, charts.axis("epoch"), charts.axis(), height=220)


def _last(values: pd.Series) -> str:
    return setting(values.dropna().iloc[-1]) if values.count() else ""
