"""An ablation's paired differences."""

from collections.abc import Iterator

from results.report import charts
from results.report.blocks import Block, Chart, Figure, Listing
from results.tables.differences import LEVEL, Difference, difference_table, differences
from results.tables.overview import ConditionOverview


def ablation(conditions: list[ConditionOverview]) -> Iterator[Block]:
    if not (found := differences(conditions)):
        return
    names = reversed(dict.fromkeys(each.score for each in found))
    figures = {name: _figure([each for each in found if each.score == name]) for name in names}
    caption = (
        f"Against {found[0].setting}={found[0].value}, on the same seeds. A bar is the {LEVEL:.0%} "
        "interval: where it crosses 0, the seeds could explain the difference."
    )
    yield Chart("Paired differences", caption, figures, is_wide=True)
    yield Listing("The differences as a table", "", difference_table(found))


def _figure(found: list[Difference]) -> Figure:
    known = [each for each in found if each.low is not None or each.condition == 0]
    gaps = [each.difference or 0 for each in known]
    reaches = [(each.high or 0) - gap for each, gap in zip(known, gaps, strict=True)]
    notes = (f"{each.value}: {gap:+.3f}" for each, gap in zip(known, gaps, strict=True))
    bars = {"array": reaches, "color": charts.colour(0)}
    trace = charts.points(
        range(len(known)), gaps, notes=notes, marker=charts.marker(0, size=10), error_y=bars
    )
    x = charts.named_axis([each.value for each in known], found[0].setting)
    y = charts.axis(f"difference in {found[0].score}", zeroline=True, zerolinecolor=charts.GREY)
    return charts.figure([trace], x, y)
