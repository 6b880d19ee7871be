"""One sheet of an Excel workbook, as lines of CSV."""

import contextlib
import csv
import io
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from training.data.readers.files import reading
from training.errors import InputError, listing, near_miss

SURVEYED_ROWS = 200
NOTES_SHARE = 0.1
"""A sheet with fewer cells than this share of another's, and no table of numbers, holds notes."""


def sheet_lines(
    path: Path, wanted: str | None, notes: list[str], decimal_mark: str, *, trusts_size: bool
) -> Iterator[str]:
    """A workbook states each sheet's size, which some programs leave out of date."""
    import openpyxl

    # openpyxl warns about styles and extensions that it does not know; only values matter here.
    with reading(path, "an Excel workbook"), warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with contextlib.closing(book):
            for sheet in () if trusts_size else book.worksheets:
                sheet.reset_dimensions()
            sheet = _chosen_sheet(path, book, wanted, notes)
            width = sheet.max_column or max(map(len, sheet.values))
            for row in sheet.iter_rows(max_col=width, values_only=True):
                yield csv_line(
                    str(cell).replace(".", decimal_mark) if isinstance(cell, float) else cell
                    for cell in row
                )


def csv_line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(cells)
    return line.getvalue()


def _chosen_sheet(path: Path, book: Any, wanted: str | None, notes: list[str]) -> Any:
    heads = {sheet.title: cells for sheet in book.worksheets if (cells := _first_cells(sheet))}
    if not heads:
        raise InputError(f"{path} is empty.")
    if wanted in heads:
        return book[wanted]
    shown = [name for name in heads if book[name].sheet_state == "visible"] or list(heads)
    most = max(len(heads[name]) for name in shown)
    tables = [name for name in shown if not _are_notes(heads[name], most)]
    if wanted is None and len(tables) == 1:
        if others := [name for name in heads if name not in tables]:
            notes.append(
                f"{path.name}: read the sheet '{tables[0]}', and not {listing(others)}. "
                "data.sheet chooses another."
            )
        return book[tables[0]]
    problem = f"has no sheet '{wanted}'.{near_miss(wanted, heads)}" if wanted else "has several."
    raise InputError(
        f"Which sheet holds the data? {path} {problem} "
        f"Choose one of {listing(heads)} with --set data.sheet=NAME."
    )


def _first_cells(sheet: Any) -> list[object]:
    rows = ([cell for cell in row if cell is not None] for row in sheet.values)
    return [cell for row in islice(filter(None, rows), SURVEYED_ROWS) for cell in row]


def _are_notes(cells: list[object], most_cells: int) -> bool:
    numbers = sum(isinstance(cell, int | float) for cell in cells)
    return len(cells) < NOTES_SHARE * most_cells and numbers < len(cells) / 2
