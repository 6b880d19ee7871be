"""Decides what each column of a table is, and turns columns into numbers."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from training.data.limits import MAX_CATEGORIES
from training.data.options import ReadOptions
from training.data.tables.cells import (
    MISSING_TEXT,
    TextCells,
    as_floats,
    as_text,
    is_number_list,
    is_numeric,
    is_text,
    one_spelling,
)
from training.data.tables.table import Table, clean_name
from training.errors import InputError


class Column(BaseModel):
    name: str
    kind: Literal["number", "list", "category"] = "number"
    width: int = 1
    categories: list[str] = []

    @property
    def feature_names(self) -> list[str]:
        if self.kind == "category":
            return [f"{self.name}={category}" for category in self.categories]
        is_list = self.kind == "list"
        return [f"{self.name}[{i}]" for i in range(self.width)] if is_list else [self.name]


def plan_column(
    table: Table, name: str, cells: pa.ChunkedArray, options: ReadOptions
) -> Column | str:
    """Return how to use a column, or the reason for leaving it out."""
    if cells.null_count == len(cells):
        return "empty"
    if is_number_list(cells.type):
        return Column(name=name, kind="list", width=pc.max(pc.list_value_length(cells)).as_py())
    if not is_numeric(cells.type) and not is_text(cells.type) and not _is_coded(cells):
        return "dates or times" if pa.types.is_temporal(cells.type) else f"of type {cells.type}"
    if name in map(clean_name, options.categories) or _is_coded(cells):
        return _category(name, cells, options.missing)
    if is_text(cells.type):
        text = TextCells(cells, options.missing, decimal_comma=table.decimal_comma)
        if text.are_dates:
            return "dates or times"
        if not text.are_meant_as_numbers:
            return _category(name, cells, options.missing)
    numbers = _numbers(table, name, cells, options.missing, first_row=0)
    known = numbers[np.isfinite(numbers)]
    if len(known) == 0 or known.min() == known.max():
        return "constant" if len(known) else "empty"
    return Column(name=name)


def encode_column(
    table: Table, column: Column, cells: pa.ChunkedArray, missing: Sequence[str], first_row: int
) -> np.ndarray:
    """Return (rows, width) numbers, with NaN where a value is missing or a category is new."""
    if column.kind == "number":
        return _numbers(table, column.name, cells, missing, first_row)[:, None]
    if column.kind == "list":
        return _lists(table, column, cells, first_row)
    values = category_text(cells, missing)
    codes = as_floats(pc.index_in(values, pa.array(column.categories)))[:, None]
    return np.where(np.isnan(codes), np.nan, codes == np.arange(column.width))


def category_text(cells: pa.ChunkedArray, missing: Sequence[str]) -> pa.ChunkedArray:
    return one_spelling(as_text(cells, (*MISSING_TEXT, *missing)))


def check_one_decimal_mark(table: Table, content: pa.Table, columns: Sequence[Column]) -> None:
    """Beside decimal commas, 1.234 could as well be a thousand and more."""
    names = [c.name for c in columns if c.kind == "number"] if table.decimal_comma else []
    found = {}
    for mark in ",.":
        for name in names:
            marked = content[name].filter(pc.match_substring(content[name], mark))
            if len(marked):
                found[mark] = f"'{marked[0]}' in the column '{name}'"
                break
    if "." in found and not table.decimal_point:
        raise InputError(
            f"{table.name} has {found['.']}, but data.decimal says that commas mark decimals. "
            "Save it with no thousands separator, or set data.decimal=auto."
        )
    if len(found) == 2:
        raise InputError(
            f"{table.name} has both {found[',']} and {found['.']}, so a point could mark decimals "
            "or thousands. Save it with one decimal mark and no thousands separator."
        )


def _is_coded(cells: pa.ChunkedArray) -> bool:
    """Whether pandas or Arrow holds the column as categories."""
    return pa.types.is_dictionary(cells.type) and not is_text(cells.type)


def _category(name: str, cells: pa.ChunkedArray, missing: Sequence[str]) -> Column | str:
    text = category_text(cells, missing)
    values = sorted(pc.unique(text).drop_null().to_pylist())
    if len(values) <= 1:
        return "constant" if values else "empty"
    if len(values) > MAX_CATEGORIES or len(values) == len(text):
        return f"text with {len(values):,} different values"
    return Column(name=name, kind="category", width=len(values), categories=values)


def _numbers(
    table: Table, name: str, cells: pa.ChunkedArray, missing: Sequence[str], first_row: int
) -> np.ndarray:
    if is_numeric(cells.type) and not missing:
        return as_floats(cells)
    if pa.types.is_nested(cells.type):
        raise InputError(f"{table.name}: the column '{name}' should hold one number per row.")
    cells = cells.cast(pa.int8()) if pa.types.is_boolean(cells.type) else cells
    text = TextCells(cells, missing, decimal_comma=table.decimal_comma)
    if len(text.others):
        row = int(text.others[0])
        raise _not_a_number(table, name, first_row + row, text.text[row].as_py())
    return text.numbers


def _not_a_number(table: Table, name: str, row: int, value: str) -> InputError:
    if any(map(str.isdigit, value)) and not any(map(str.isalpha, value)):
        remedy = "Save numbers without units or thousands separators"
        if "," in value and not table.decimal_comma:
            remedy += ", or, if the comma marks decimals, --set data.decimal=comma"
    else:
        remedy = "If it stands for a missing value, list it under data.missing"
        if row < 3:
            remedy += "; if it is part of the header, set data.skip_rows or data.header"
    return InputError(
        f"{table.name}: the column '{name}' holds numbers, but data row {row + 1:,} has "
        f"'{value[:60]}'. {remedy}. The column can also go under data.categories or data.ignore."
    )


def _lists(table: Table, column: Column, cells: pa.ChunkedArray, first_row: int) -> np.ndarray:
    if not is_number_list(cells.type):
        raise InputError(f"{table.name}: the column '{column.name}' should hold lists of numbers.")
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    if len(wrong := np.flatnonzero((lengths != column.width) & (lengths != 0))):
        raise InputError(
            f"{table.name}: the lists in '{column.name}' must all have {column.width} values, "
            f"but the one in data row {first_row + wrong[0] + 1:,} has {lengths[wrong[0]]}."
        )
    numbers = np.full((len(cells), column.width), np.nan)
    numbers[lengths > 0] = as_floats(pc.list_flatten(cells)).reshape(-1, column.width)
    return numbers
