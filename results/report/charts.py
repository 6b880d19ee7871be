"""The report's look, as Plotly figures. All text goes through `literal`."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from results.report.blocks import Figure

# From palettes for the colour-blind: Okabe and Ito's, and then Paul Tol's. Shapes back them up.
COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#333333"),
    *("#882255", "#DDCC77", "#332288"),
)
SHAPES = ("circle", "diamond", "square", "triangle-up", "cross", "star", "triangle-down")
GREY, INK = "#9AA3AD", "#1D2733"
SHADES = [[0, "#F4F8FB"], [0.5, "#6FAED6"], [1, "#08386B"]]
MAX_TICK_LETTERS = 22
MAX_LETTERS = 120
MAX_WRITTEN_CELLS = 12
BAR_HEIGHT = 24

Options = dict[str, Any]


def shortened(text: object, most: int = MAX_LETTERS) -> str:
    """Cut out the middle of a long name, since similar names often differ at the end."""
    whole = str(text)
    return whole if len(whole) <= most else f"{whole[: most // 2]}…{whole[1 - most // 2 :]}"


def literal(text: object, most: int = MAX_LETTERS) -> str:
    """Escape text for Plotly, which reads some HTML in it, links included."""
    return html.escape(shortened(text, most), quote=False)


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def marker(number: int, **options: Any) -> Options:
    return {"color": colour(number), "symbol": SHAPES[number % len(SHAPES)], "size": 8, **options}


def axis(title: str = "", **options: Any) -> Options:
    plain = {"automargin": True, "gridcolor": "#E8ECF0", "zeroline": False}
    return {"title": {"text": literal(title), "standoff": 8}, **plain, **options}


def named_axis(names: Sequence[object], title: str = "", **options: Any) -> Options:
    """For values that are positions in `names`. Plotly would take some names for dates."""
    ticks = [literal(name, MAX_TICK_LETTERS) for name in names]
    plain: Options = {"tickvals": list(range(len(names))), "ticktext": ticks, "showgrid": False}
    plain |= {"ticklabelstandoff": 4, "ticklabeloverflow": "allow"}
    return axis(title, **{"range": [-0.5, len(names) - 0.5], **plain, **options})


def log_axis(title: str, values: Iterable[float]) -> Options:
    """Plotly's own labels of the minor ticks, a lone 2 or 5, are easily misread."""
    low, high = np.quantile(list(values), [0, 1])
    return axis(title, type="log", tickformat=".3~g", dtick=1 if high > 50 * low else "D2")


def figure(traces: Iterable[Options], x: Options, y: Options, **layout: Any) -> Figure:
    data = list(traces)
    plain = {
        "height": 320,
        "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "hovermode": "closest",
        "dragmode": False,  # Or a finger could not scroll past it. page.js has the zoom.
        "showlegend": sum(trace.get("showlegend", False) for trace in data) > 1,
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0},
    }
    return {"data": data, "layout": {**plain, "xaxis": x, "yaxis": y, **layout}}


def points(
    x: Iterable[Any], y: Iterable[Any], name: str = "", notes: Iterable[str] = (), **options: Any
) -> Options:
    """`notes` show under the pointer. A trace with a name is in the legend."""
    trace = {"type": "scatter", "mode": "markers", "x": _numbers(x), "y": _numbers(y)}
    return trace | _described(name, notes) | options


def line(x: Iterable[Any], y: Iterable[Any], name: str = "", **options: Any) -> Options:
    return points(x, y, name, **{"mode": "lines", **options})


def bars(
    x: Iterable[Any], y: Iterable[Any], name: str = "", notes: Iterable[str] = (), **options: Any
) -> Options:
    trace = {"type": "bar", "x": _numbers(x), "y": _numbers(y), "marker": {"color": COLOURS[0]}}
    return trace | _described(name, notes) | options


def bar_rows(names: Sequence[str], traces: Iterable[Options], x: Options, **layout: Any) -> Figure:
    """Horizontal bars, whose y is the position of their name from the top."""
    y = named_axis(names, range=[len(names) - 0.5, -0.5])
    turned = [trace | {"orientation": "h"} for trace in traces]
    return figure(turned, x, y, **{"height": max(200, 110 + BAR_HEIGHT * len(names)), **layout})


def heat_map(
    values: np.ndarray, texts: Sequence[Sequence[str]], x: Options, y: Options, **options: Any
) -> Figure:
    """`texts` are written in the cells if they fit, and always show under the pointer."""
    trace = {
        "type": "heatmap",
        "z": [_numbers(row) for row in values],
        "text": [[literal(text) for text in row] for row in texts],
        "texttemplate": "%{text}" if max(values.shape) <= MAX_WRITTEN_CELLS else "",
        "hoverinfo": "x+y+text",
        "hoverongaps": False,
        "colorscale": SHADES,
        "colorbar": {"thickness": 10, "outlinewidth": 0},
        "xgap": 1,
        "ygap": 1,
    }
    return figure([trace | options], x, y, height=max(360, 120 + 14 * len(values)))


def _described(name: str, notes: Iterable[str]) -> Options:
    texts = [literal(note, 2 * MAX_LETTERS) for note in notes]
    hover = {"hovertext": texts, "hoverinfo": "text"} if texts else {"hoverinfo": "x+y+name"}
    return {"name": literal(name, 60), "showlegend": bool(name), **hover}


def _numbers(values: Iterable[Any]) -> list[float | None]:
    """Short, and with None where JSON has no number."""
    numbers = np.array(list(values), dtype=float)
    return [float(f"{number:.6g}") if np.isfinite(number) else None for number in numbers]
