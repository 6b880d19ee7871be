"""Finds the rows of a spreadsheet that sum up the others."""

import re
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.data.readers.names import is_total
from training.data.tables.cells import as_text
from training.data.tables.numbers import read_numbers
from training.data.tables.table import Table
from training.errors import listing

SURVEYED_COLUMNS = 12
LAST_ROWS = 6
MIN_SUMMANDS = 3
MIN_UNNAMED_SUMMANDS = 8
_NAMES_A_SUM = r"(?i)(^|[\s-])(sub-?)?totals?\b|^(sum|all|overall)\b"


def without_totals(table: Table) -> Table:
    """At the end, the name Total is enough. Otherwise the numbers must bear it out."""
    content = table.read(table.columns[:SURVEYED_COLUMNS])
    columns = [read_numbers(cells, (), table.decimal) for cells in content.columns]
    numbers = [each.values for each in columns if each.are_most and np.isfinite(each.values).any()]
    if not numbers or len(content) <= MIN_SUMMANDS:
        return table
    x, names = np.stack(numbers, axis=1), [as_text(cells) for cells in content.columns[:2]]
    is_left_out = np.zeros(len(x), dtype=bool)
    last_rows = range(len(x) - 1, max(MIN_SUMMANDS - 1, len(x) - LAST_ROWS - 1), -1)
    named = list(takewhile(lambda row: any(_is_named_once(c, row) for c in names), last_rows))
    for row in named:
        is_sum = any(re.search(_NAMES_A_SUM, column[row].as_py() or "") for column in names)
        is_left_out[row] = is_sum or _is_a_statistic(x[: min(named)], x[row])
    _mark_subtotals(x, names, is_left_out)
    for row in (np.flatnonzero(~is_left_out)[-1], 0):
        rest = ~is_left_out & (np.arange(len(x)) != row)
        is_left_out[row] |= _adds_up(x[rest], x[row], MIN_UNNAMED_SUMMANDS)
    if not is_left_out.any():
        return table
    rows = np.flatnonzero(is_left_out)
    shown = (f"data row {row + 1:,} ('{names[0][row].as_py() or ''}')" for row in rows)
    note = f"{table.name}: passed over {listing(shown, 4)}, as totals or averages of the others."
    return replace(table.reordered(np.flatnonzero(~is_left_out)), notes=[*table.notes, note])


def _is_named_once(column: pa.ChunkedArray, row: int) -> bool:
    """`average` may be a category too, but then other rows have it."""
    name = column[row].as_py()
    return bool(name) and is_total(name) and pc.sum(pc.equal(column, name)).as_py() == 1


def _is_a_statistic(body: np.ndarray, row: np.ndarray) -> bool:
    """In most of its columns, allowing for rounding. A person may be called Max."""
    is_filled = np.isfinite(row) & (np.isfinite(body).sum(axis=0) > 1)
    body, row = body[:, is_filled], row[is_filled]
    plain = (np.nansum, np.nanmean, np.nanmedian, np.nanmin, np.nanmax, np.nanstd)
    known = [statistic(body, axis=0) for statistic in plain]
    known += [np.nanstd(body, axis=0, ddof=1), np.isfinite(body).sum(axis=0)]
    rounding = np.where(row % 1, 0.05, 0.5).clip(max=0.1 * np.nanstd(body, axis=0))
    return bool(len(row)) and np.isclose(known, row, 1e-3, rounding).mean(axis=1).max() > 0.5


def _mark_subtotals(x: np.ndarray, names: list[pa.ChunkedArray], is_left_out: np.ndarray) -> None:
    are_named = [
        pc.match_substring_regex(column, _NAMES_A_SUM).fill_null(False) for column in names
    ]
    start = 0
    for row in np.flatnonzero(np.any([each.to_numpy() for each in are_named], axis=0)).tolist():
        if _adds_up(x[start:row], x[row], 1):
            is_left_out[row], start = True, row + 1


def _adds_up(parts: np.ndarray, total: np.ndarray, least_summands: int) -> bool:
    """In most columns that have a total, allowing for the rounding of what is shown."""
    is_telling = np.isfinite(total) & ((np.nan_to_num(parts) != 0).sum(axis=0) >= least_summands)
    matches = np.isclose(np.nansum(parts, axis=0), total, rtol=1e-3, atol=0)[is_telling]
    # Values on both sides of 0 can add up to one of them by chance.
    is_larger = abs(total) >= np.fmax.reduce(abs(parts), initial=0)
    return bool(len(matches) and matches.mean() >= 0.5 and is_larger[is_telling][matches].any())
