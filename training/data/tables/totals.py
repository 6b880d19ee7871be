"""Finds the rows that sum up the others. The numbers must bear out a name such as Total."""

import numpy as np
import pyarrow as pa

from training.data.tables.cells import matching

LAST_ROWS = 6
MIN_SUMMANDS = 3
MIN_UNNAMED_SUMMANDS = 8
_NAMES_A_SUM = (
    r"(?i)(^|[\s-])(sub-?)?totals?\b|^(sum|all|overall|gesamt|summe|tota+le?)\b|^合[计計]"
)
_NAMES_A_STATISTIC = (
    r"(?i)^(overall )?(mean|average|avg\.?|median|min|max|count|std|st\.? ?dev\.?|sd)( \(.*\))?:?$"
)


def totals_in(x: np.ndarray, names: list[pa.ChunkedArray]) -> np.ndarray:
    """Mark the totals among rows of numbers. `names` are columns of words that may name them."""
    is_total = np.zeros(len(x), dtype=bool)
    if len(x) <= MIN_SUMMANDS:
        return is_total
    names_a_sum, names_a_statistic = (
        np.any([is_total, *(matching(column, pattern) for column in names)], axis=0)
        for pattern in (_NAMES_A_SUM, _NAMES_A_STATISTIC)
    )
    start, tries = 0, 0
    for row in np.flatnonzero(names_a_sum).tolist():  # Subtotals, each of the rows since the last.
        is_total[row] = _adds_up(x[start:row], x[row])
        start, tries = (row + 1, 0) if is_total[row] else (start, tries + 1)
        if tries > 2 * LAST_ROWS:
            break
    named = np.flatnonzero((names_a_sum | names_a_statistic) & ~is_total).tolist()
    if len(named) <= 2 * LAST_ROWS:  # More are a category, such as `average`.
        body = np.delete(x, [*named, *np.flatnonzero(is_total)], axis=0)
        for row in named if len(body) >= MIN_SUMMANDS else ():
            is_last = row >= len(x) - LAST_ROWS and _is_named_once(names, row)
            is_total[row] = names_a_sum[row] and _adds_up(body, x[row])
            is_total[row] |= is_last and _is_a_statistic(body, x[row], names_a_sum[row])
    for row in (int(np.flatnonzero(~is_total)[-1]), 0):
        rest = x[~is_total & (np.arange(len(x)) != row)]
        lacks_a_name = any(not column[row].is_valid for column in names)
        is_total[row] |= _adds_up(rest, x[row], MIN_UNNAMED_SUMMANDS, 1 if lacks_a_name else 2)
    return is_total


def _is_named_once(names: list[pa.ChunkedArray], row: int) -> bool:
    named = (c for c in names if matching(c[row : row + 1], f"{_NAMES_A_SUM}|{_NAMES_A_STATISTIC}"))
    return any(column.index(column[row]).as_py() == row for column in named)


def _is_a_statistic(body: np.ndarray, row: np.ndarray, is_sum: bool) -> bool:
    """In most of its columns, allowing for rounding. A person may be called Max."""
    is_filled = np.isfinite(row) & (np.isfinite(body).sum(axis=0) > 1)
    body, row = body[:, is_filled], row[is_filled]
    plain = (np.nansum, np.nanmean, np.nanmedian, np.nanmin, np.nanmax, np.nanstd)
    known = [statistic(body, axis=0) for statistic in plain]
    known += [np.nanstd(body, axis=0, ddof=1), np.isfinite(body).sum(axis=0)]
    rounding = np.where(row % 1, 0.05, 0.5).clip(max=0.1 * np.nanstd(body, axis=0))
    fits = np.isclose(known, row, 1e-3, rounding)
    if is_sum:  # A filter may have hidden some of the rows that it counts.
        fits |= row > 2 * np.fmax.reduce(abs(body), initial=0)
    return bool(len(row)) and fits.mean(axis=1).max() > 0.5


def _adds_up(parts: np.ndarray, total: np.ndarray, summands: int = 1, columns: int = 1) -> bool:
    """In most columns that have a total, allowing for the rounding of what is shown."""
    # Values on both sides of 0 can add up to one of them by chance.
    is_larger = abs(total) >= np.fmax.reduce(abs(parts), initial=0)
    if not is_larger.any():
        return False
    is_telling = np.isfinite(total) & ((np.nan_to_num(parts) != 0).sum(axis=0) >= summands)
    matches = np.isclose(np.nansum(parts, axis=0), total, rtol=1e-3, atol=0)[is_telling]
    is_borne_out = matches.sum() >= max(columns, len(matches) / 2)
    return bool(is_borne_out and is_larger[is_telling][matches].any())
