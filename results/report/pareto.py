"""The trade-off between several objectives."""

from collections.abc import Iterator

from results.report import charts
from results.report.blocks import Block, Chart, Figure, Listing
from results.report.material import Material
from results.report.search import HOLLOW, trial_points
from results.tables import score_tables
from results.tables.pareto import pareto_front
from results.tables.parquet import Row
from results.tables.words import score_name


def pareto(material: Material) -> Iterator[Block]:
    info = material.condition.info
    front = info.further_objectives and pareto_front(
        material.condition.trials, info.further_objectives
    )
    if not front:
        return
    figures = {score_name(name): _figure(material, front, name) for name in info.further_objectives}
    caption = f"No trial beats a ringed one on every objective. {HOLLOW}"
    yield Chart("The Pareto front", caption, figures)
    caption = "To train one again, give its number to consweep retrain as --trial."
    yield Listing("On the front", caption, score_tables.leaderboard(front, info))


def _figure(material: Material, front: list[Row], name: str) -> Figure:
    rows = [row for row in material.leaderboard if row[name] is not None]
    front = sorted(front, key=lambda row: row[name])
    ring = {"symbol": "circle-open", "size": 16, "color": charts.INK}
    is_a_curve = len(material.condition.info.further_objectives) == 1
    ringed = charts.points(
        (row[name] for row in front),
        (row["objective"] for row in front),
        "the front",
        map(material.described, front),
        mode="lines+markers" if is_a_curve else "markers",
        marker=ring,
        line={"color": charts.GREY, "width": 1},
    )
    traces = [*trial_points(material, rows, lambda row: row[name]), ringed]
    return charts.figure(traces, charts.axis(score_name(name)), charts.axis(material.objective))
