"""A grid's paired differences."""

from collections.abc import Iterator

from results.report import charts
from results.report.blocks import Block, Chart, Figure, Listing
from results.tables.differences import LEVEL
from results.tables.findings import KEY, Findings, joined_table
from results.tables.score_tables import TextTable

MAX_PARTS, MAX_BARS, MAX_ROWS = 8, 40, 1000


def paired_differences(findings: list[Findings]) -> Iterator[Block]:
    if not findings:
        return
    names = dict.fromkeys(each.score for found in findings for each in found.differences)
    figures = {name: _figure(findings[:MAX_PARTS], name) for name in names}
    caption = (
        f"Against each setting's first value, seed by seed. A bar is the {LEVEL:.0%} "
        "interval: where it crosses 0, the seeds could explain the difference."
    )
    yield Chart("Paired differences", caption, figures, is_wide=True)
    headers, rows = joined_table(findings)
    rest = f" These are the first {MAX_ROWS:,}." if rows[MAX_ROWS:] else ""
    yield Listing("The differences as a table", KEY + rest, TextTable(headers, rows[:MAX_ROWS]))


def _figure(findings: list[Findings], score: str) -> Figure:
    """A row for each value, with a mark for each part of the grid."""
    estimates = [
        {
            f"{each.setting}={each.value}": each.estimate
            for each in found.differences
            if each.score == score and each.estimate and not each.is_interaction
        }
        for found in findings
    ]
    names = list(dict.fromkeys(name for own in estimates for name in own))[:MAX_BARS]
    traces = []
    for number, (found, every) in enumerate(zip(findings, estimates, strict=True)):
        own = {name: every[name] for name in names if name in every}
        shift = 0.6 * ((number + 0.5) / len(findings) - 0.5)
        reaches = [each.high - each.difference for each in own.values()]
        traces.append(
            charts.points(
                (each.difference for each in own.values()),
                (names.index(name) + shift for name in own),
                found.name,
                (f"{name}: {each.difference:+.3f}, {each.verdict}" for name, each in own.items()),
                marker=charts.marker(number, size=10),
                error_x={"array": reaches, "color": charts.colour(number)},
            )
        )
    x = charts.axis(f"difference in {score}", zeroline=True, zerolinecolor=charts.GREY)
    y = charts.named_axis(names, range=[len(names) - 0.5, -0.5])
    return charts.figure(traces, x, y, height=120 + len(names) * (20 + 10 * len(findings)))
