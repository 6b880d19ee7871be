"""One sheet of an Excel workbook."""

import contextlib
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from training.core.errors import InputError, listing, near_miss
from training.data.limits import check_memory
from training.data.options import ReadOptions
from training.data.tables.grid import Cells, Grid, in_parts

SURVEYED_ROWS = 200
NOTES_SHARE = 0.1
"""A sheet with fewer cells than this share of another's, and no table of numbers, holds notes."""
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):\1(\d+)"')


def read_workbook(path: Path, options: ReadOptions) -> Grid:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    check_memory(f"{path}, unpacked,", size, "Save it as Parquet.")
    mark = "comma" if options.decimal == "comma" else "point"
    # openpyxl warns about styles and extensions that it does not know; only values matter here.
    with (
        warnings.catch_warnings(action="ignore"),
        contextlib.closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # The stated size may be stale, or count formatted cells.
        title, notes = _chosen_sheet(path, book, options.sheet)
        rows = islice(_rows(book[title], mark), options.skip_rows, None)
        return Grid.of(path, in_parts(rows), notes=notes, decimal=mark, is_sheet=True)


def _rows(sheet: Any, mark: str) -> Iterator[Cells]:
    merged, open_ends = _merged_downwards(sheet), dict[int, tuple[int, str]]()
    for number, row in enumerate(sheet.iter_rows(), start=1):
        cells = [_as_in_csv(cell, mark) for cell in row]
        for place, (last, value) in open_ends.items():
            if number <= last and any(cells):
                cells += [""] * (place + 1 - len(cells))
                cells[place] = value
        open_ends |= {n: (last, cells[n]) for n, last in merged[number] if n < len(cells)}
        while cells and not cells[-1].strip():
            cells.pop()
        yield cells


def _merged_downwards(sheet: Any) -> dict[int, list[tuple[int, int]]]:
    """By first row, the place and last row of each cell whose value stands for several rows."""
    from openpyxl.utils import column_index_from_string

    merged = defaultdict(list)
    with sheet._get_source() as xml:  # A sheet that is read row by row does not list them.
        for column, first, last in _MERGED.findall(xml.read()):
            merged[int(first)].append((column_index_from_string(column.decode()) - 1, int(last)))
    return merged


def _as_in_csv(cell: Any, mark: str) -> str:
    if type(value := cell.value) not in (int, float):
        return "" if value is None else str(value)
    is_share = cell.number_format.partition(";")[0].rstrip("_) ").endswith(("0%", "#%"))
    text = f"{100 * value:.15g}%" if is_share else str(int(value) if value % 1 == 0 else value)
    return text.replace(".", ",") if mark == "comma" else text


def _chosen_sheet(path: Path, book: Any, wanted: str | None) -> tuple[str, list[str]]:
    heads = {sheet.title: cells for sheet in book.worksheets if (cells := _first_cells(sheet))}
    if not heads:
        raise InputError(f"{path} is empty.")
    if wanted and wanted in heads:
        return wanted, []
    shown = [name for name in heads if book[name].sheet_state == "visible"] or list(heads)
    most = max(len(heads[name]) for name in shown)
    tables = [name for name in shown if not _are_notes(heads[name], most)]
    if wanted is None and len(tables) == 1:
        others = listing(name for name in heads if name not in tables)
        note = f"read the sheet '{tables[0]}', and not {others}. data.sheet chooses another."
        return tables[0], [f"{path.name}: {note}"] if others else []
    problem = f"has no sheet '{wanted}'.{near_miss(wanted, heads)}" if wanted else "has several."
    raise InputError(
        f"Which sheet holds the data? {path} {problem} "
        f"Choose one of {listing(heads)} with --set data.sheet=NAME."
    )


def _first_cells(sheet: Any) -> list[object]:
    rows = ([cell for cell in row if cell is not None] for row in filter(None, sheet.values))
    return [cell for row in islice(filter(None, rows), SURVEYED_ROWS) for cell in row]


def _are_notes(cells: list[object], most_cells: int) -> bool:
    numbers = sum(isinstance(cell, int | float) for cell in cells)
    return len(cells) < NOTES_SHARE * most_cells and numbers < len(cells) / 2
