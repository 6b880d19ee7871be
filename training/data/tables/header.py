"""Finds a grid's header. Every row beneath it is a row of the table, and keeps its position."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa

from training.core.errors import InputError, listing
from training.data.limits import check_values
from training.data.names import clean_name, is_named_like_id, is_named_like_text
from training.data.options import ReadOptions
from training.data.tables.cells import is_prose
from training.data.tables.grid import COMMENT, Cells, Grid
from training.data.tables.numbers import is_missing_word, is_written_number
from training.data.tables.table import Table, distinct_names, in_memory

HEAD_ROWS = 200
HEAD_CELLS = 200_000
SURVEYED_COLUMNS = 200
MAX_FOOTER_ROWS = 12
MIN_SHORT_SERIES = 0.1
"""With this share of short rows of numbers, they are series. Fewer are a sign of damage."""


def table_of(grid: Grid, options: ReadOptions, known: Collection[str] = ()) -> Table:
    """`known` are the columns of a stored schema. They show a header that would be in doubt."""
    name, grid = grid.path.name, _single_spaced(grid)
    if not (filled := np.flatnonzero(grid.ends)).size:
        raise InputError(f"{grid.path} is empty.")
    numbers = filled[: np.clip(HEAD_CELLS // grid.lengths.max(), 10, HEAD_ROWS)]
    head: list[Cells] = [list(map(str.strip, row)) for row in grid.rows.take(numbers).to_pylist()]
    above = 0 if grid.is_of_lines or options.skip_rows is not None else _rows_above(head)
    titles, (first, *body) = head[:above], head[above:]
    names = _aligned(first, body, grid)
    has_header = options.header
    if has_header is None:
        is_known = len(set(map(clean_name, first)) & set(known)) > len(first) / 2
        has_header = is_known or names != first or _is_header(first, body, grid)
    start = numbers[above] + has_header
    if not has_header:
        names = _header_in_comment(titles, first, options)
        if names:
            titles.pop()
        elif titles and is_prose(pa.array([row[0] for row in head])):
            titles, start = [], 0  # They are texts that lack the other values.
        elif not titles and grid.lengths.max() == 1:
            start = 0
    rows = slice(start, max(start, filled[-1] + 1))
    places = _column_places(grid, rows, names)
    names = [*names, *[""] * (places[-1] + 1 - len(names))]
    columns, notes = distinct_names(name, [names[n] or f"column{n}" for n in places])
    notes += [f"{name}: above the header, '{' '.join(filter(None, r))[:60]}'." for r in titles]
    if options.header is None and not any(names):
        notes.append(f"{name}: the first row is data; if it is a header, set data.header.")
    elif options.header is None and any(map(is_written_number, names[1:SURVEYED_COLUMNS])):
        shown = listing(names, 4)
        notes.append(
            f"{name}: the first row ({shown}) is the header; if not, set data.header=false."
        )
    if (rows.stop - rows.start) * len(places) > 2 * grid.lengths.sum():  # Padding would grow it.
        check_values(name, (rows.stop - rows.start) * len(places))
    types, batches = (
        dict.fromkeys(columns, pa.string()),
        in_memory(grid.columns(rows, places, columns)),
    )
    return Table(
        *(name, types, int(rows.stop - rows.start), batches, grid.path.parent),
        notes=[*grid.notes, *notes],
        decimal=grid.decimal,
        shows_decimal=grid.is_sheet,
    )


def _single_spaced(grid: Grid) -> Grid:
    """Python's csv on Windows leaves an empty line after every row. Those are no blank rows."""
    is_empty = grid.ends == 0
    if len(is_empty) < 4 or not is_empty[1::2].all() or grid.lengths[1::2].max() > 1:
        return grid
    return replace(grid, rows=grid.rows.take(np.arange(0, len(is_empty), 2)))


def _rows_above(head: list[Cells]) -> int:
    """Count comments and nearly empty rows. Spreadsheets pad a title to the table's width."""
    filled = [sum(map(bool, row)) for row in head]
    usual = sorted(filled)[len(filled) * 3 // 4]
    has_numbers = _are_numbers([row[0] for row in head[len(head) // 2 :]])
    for count, row in enumerate(head):
        numbers = sum(map(is_written_number, row[:SURVEYED_COLUMNS]))
        # A post may start with # too, and a column may be called #.
        is_table_row = len(row) == usual > 1 and (numbers > 0 or row[0] == "#")
        is_comment = COMMENT.match(row[0]) and (usual > 1 or has_numbers) and not is_table_row
        is_title = filled[count] <= usual / 2 and numbers < 2 and not is_written_number(row[0])
        is_index_header = len(row) == usual == 2 and not row[0]
        if not is_comment and (is_index_header or not is_title):
            return count
    return 0


def _aligned(first: Cells, body: list[Cells], grid: Grid) -> Cells:
    """R names no column for its row names."""
    widths = Counter(len(row) for row in body if row[-1])
    is_one_short = widths[len(first) + 1] > len(body) / 2 and not grid.is_sheet
    return ["", *first] if is_one_short and not any(map(is_written_number, first)) else first


def _is_header(first: Cells, body: list[Cells], grid: Grid) -> bool:
    body = [row for row in body if row != first or len(first) == 1]
    columns = [[row[n] for row in body if row[n:]] for n in range(len(first[:SURVEYED_COLUMNS]))]
    pairs = list(zip(first, columns, strict=False))
    numeric = [(cell, column) for cell, column in pairs if _are_numbers(column)]
    is_indexed = len(first) > 1 and not first[0] and all(first[1:]) and numeric == pairs[:1]
    if numeric and not is_indexed:
        words = [_is_word(cell) for cell, _ in numeric if cell] or [False]
        if np.mean(words) >= 0.5 or (_is_word(first[0]) and numeric[0] == pairs[0]):
            return True
        is_named = _is_word(first[0]) and is_named_like_id(first[0], loosely=True)
        is_named = is_named and not is_named_like_id(columns[0][0], loosely=True)
        return is_named or _is_an_axis([pair for pair in numeric if not _is_word(pair[0])], first)
    if len(first) == 1 and (grid.is_of_lines or is_prose(pa.array(columns[0] or first))):
        is_named = is_named_like_text(first[0]) and " " not in first[0]
        return is_named or not (grid.is_of_lines or is_prose(pa.array(first)))
    if not body:
        return not any(map(is_written_number, first))
    return is_indexed or not any(cell and cell in column for cell, column in pairs)


def _is_an_axis(numeric: list[tuple[str, Cells]], first: Cells) -> bool:
    """Column numbers, years or wavelengths: they run one way, and are unlike the values below."""
    try:
        names = np.array([_float(cell) for cell, _ in numeric if cell])
        below = [[_float(c) for c in column if is_written_number(c)] for n, column in numeric if n]
    except ValueError:
        return False
    steps = np.diff(names)
    if not len(names) or not ((steps > 0).all() or (steps < 0).all()):
        return False
    are_plain = all(cell.isdigit() for cell, _ in numeric if cell)
    counts_up = are_plain and names[0] in (0, 1) and (steps == 1).all()
    are_years = are_plain and 1900 < names.min() < names.max() < 2100 and _is_word(first[0])
    has_fractions = all(np.any(np.array(values) % 1) for values in below)
    if are_years or (counts_up and (len(names) > 2 or has_fractions or not first[0])):
        return names.tolist() != [values[0] for values in below]
    is_far = [
        len(values) > 2 and not min(values) - np.ptp(values) <= name <= max(values) + np.ptp(values)
        for name, values in zip(names, below, strict=True)
    ]
    return len(names) > 2 and sum(is_far) > len(is_far) / 2


def _float(cell: str) -> float:
    return float(re.sub(r"\s*[^\W\d]+$", "", cell).replace(",", "."))


def _is_word(cell: str) -> bool:
    return not is_missing_word(cell) and not is_written_number(cell)


def _are_numbers(column: Cells) -> bool:
    filled = [cell for cell in column[:32] if not is_missing_word(cell)]
    return sum(map(is_written_number, filled)) > len(filled) / 2


def _header_in_comment(titles: list[Cells], first: Cells, options: ReadOptions) -> Cells:
    """NumPy writes the header as a comment."""
    if not titles or options.header is False or titles[-1][0][:1] not in ("#", "%", "/"):
        return []
    start, *rest = titles[-1]
    names = [*filter(None, [re.sub(r"^[#%/]+ *(?!of\b| )", "", start)]), *rest]
    return names if len(names) == len(first) > 1 else []


def _column_places(grid: Grid, rows: slice, names: Cells) -> list[int]:
    """Leave out the unnamed columns that are empty, or that only a remark reaches."""
    width = grid.ends[rows].max(initial=0) if grid.is_sheet else _checked_width(grid, rows, names)
    places = range(max(width, len(names)))
    used = grid.filled_places(rows) if 0 < sum(map(bool, names)) < len(places) else places
    return [n for n in places if n in used or any(names[n : n + 1])]


def _checked_width(grid: Grid, rows: slice, names: Cells) -> int:
    """Refuse a row whose cells may have slipped. Series of unequal length are padded."""
    lengths, ends = grid.lengths[rows], grid.ends[rows]
    width = len(names) or int(np.bincount(lengths[ends > 0]).argmax())
    is_uneven = (ends > width) | ((ends > 0) & (lengths < min(width, ends.max(initial=0))))
    uneven = np.flatnonzero(is_uneven)
    pairs = zip(uneven.tolist(), grid.rows[rows].take(uneven[:HEAD_ROWS]).to_pylist(), strict=False)
    faulty = {row: cells for row, cells in pairs if not _is_remark(cells, len(ends) - row)}
    if len(uneven) > HEAD_ROWS and not faulty:
        rest = (row for row in uneven[HEAD_ROWS:] if ends[row] > 1)
        faulty = {row: grid.rows[rows.start + row].as_py() for row in islice(rest, 1)}
    if not faulty:
        return width
    are_many = len(uneven) >= max(3, MIN_SHORT_SERIES * len(ends))
    are_numbers = not any(_is_word(cell) for cells in faulty.values() for cell in cells[1:][-3:])
    if are_many and are_numbers and not 0 < len(names) < ends[uneven].max():
        return int(ends.max())
    row = next((row for row in faulty if ends[row] > width), next(iter(faulty)))
    raise InputError(
        f"{grid.path}: data row {row + 1:,}, which starts '{','.join(faulty[row])[:60]}', has "
        f"{'more' if ends[row] > width else 'fewer'} cells than the {width:,} of the others. Mend "
        "or remove it. If the file is sound, set data.delimiter, or data.skip_rows for text above "
        "the header."
    )


def _is_remark(cells: Cells, rows_to_end: int) -> bool:
    """A comment, a footer, or a text without its other values."""
    has_numbers = any(map(is_written_number, cells[:SURVEYED_COLUMNS]))
    is_footer = rows_to_end <= MAX_FOOTER_ROWS and " " in cells[0].strip()
    is_lone = not any(map(str.strip, cells[1:])) and bool(re.search(r"[^\W\d]{2}|^\D+$", cells[0]))
    return is_lone or bool(COMMENT.match(cells[0])) or (is_footer and not has_numbers)
