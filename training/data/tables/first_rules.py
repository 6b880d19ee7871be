"""The first rules for reading a table. What was stored under them must read the same for ever."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.data.limits import MAX_CATEGORIES
from training.data.options import ReadOptions
from training.data.readers.names import is_named_like_id
from training.data.tables.cells import (
    MISSING,
    MISSING_TEXT,
    NUMBER,
    TRUTH,
    as_floats,
    as_text,
    is_coded,
    is_number_list,
    is_numeric,
    is_text,
    one_spelling,
)
from training.data.tables.columns import Column, Role, encode_lists, one_hot
from training.data.tables.delimited import filled_lines, head_of, parsed_table, sniffed_shape
from training.data.tables.table import Table, clean_name
from training.errors import InputError

_SIGNS = r"[^\pL\d\[\]]{0,3}"  # not square brackets: "(0, 5]" is a bin
_NUMBER_IN_ANOTHER_FORM = rf"^{_SIGNS}\d[\d.,'’\pZ]*([eE][+-]?\d+)?{_SIGNS}$"  # noqa: RUF001
_DATE_OR_TIME = r"^(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}:\d{2}|\d{1,2} \pL{3,9} \d{4})"


class FirstRules:
    """A TableRules. It refuses numbers with a unit or a separator, and takes every row."""

    trusts_sheet_size = True

    def table_of(self, path: Path, lines: Iterable[str], options: ReadOptions) -> Table:
        head, lines = head_of(path, filled_lines(path, lines, options.skip_rows or 0))
        shape = sniffed_shape(path, head, options)
        is_comma = options.decimal == "comma" or (
            options.decimal == "auto" and shape.delimiter == ";"
        )
        return replace(parsed_table(path, lines, shape), decimal_comma=is_comma)

    def ids_and_text(
        self, table: Table, head: pa.Table, names: list[str], options: ReadOptions, is_new: bool
    ) -> tuple[list[str], list[str]]:
        ids = [n for n in names if is_named_like_id(n, loosely=True) and _can_name(table, head[n])]
        ids += [] if is_new else [name for name in names if _is_words(table, head[name])]
        return sorted(ids, key=lambda name: not _is_words(table, head[name])), []

    def role_of(
        self, table: Table, name: str, cells: pa.ChunkedArray, options: ReadOptions
    ) -> Role:
        plan = _plan(table, name, cells, options)
        return Role(plan) if isinstance(plan, Column) else Role.left_out(plan)

    def encode(
        self,
        table: Table,
        columns: Sequence[Column],
        chunk: pa.Table,
        missing: Sequence[str],
        first_row: int,
    ) -> list[np.ndarray]:
        _check_one_decimal_mark(table, chunk, columns)
        return [
            _encoded(table, column, chunk[column.name], missing, first_row) for column in columns
        ]

    def unseen(self, cells: pa.ChunkedArray, missing: Sequence[str]) -> list[str]:
        return _category_text(cells, missing).drop_null().to_pylist()


def _encoded(
    table: Table, column: Column, cells: pa.ChunkedArray, missing: Sequence[str], first_row: int
) -> np.ndarray:
    if column.kind == "number":
        return _numbers(table, column.name, cells, missing, first_row)[:, None]
    if column.kind == "list":
        return encode_lists(table, column, cells, first_row)
    return one_hot(pc.index_in(_category_text(cells, missing), pa.array(column.categories)), column)


def _plan(table: Table, name: str, cells: pa.ChunkedArray, options: ReadOptions) -> Column | str:
    """Return how to use a column, or the reason for leaving it out."""
    if cells.null_count == len(cells):
        return "empty"
    if is_number_list(cells.type):
        return Column(name=name, kind="list", width=pc.max(pc.list_value_length(cells)).as_py())
    if not is_numeric(cells.type) and not is_text(cells.type) and not is_coded(cells):
        return "dates or times" if pa.types.is_temporal(cells.type) else f"of type {cells.type}"
    if name in map(clean_name, options.categories) or is_coded(cells):
        return _category(name, cells, options.missing)
    if is_text(cells.type):
        text = _TextCells(cells, options.missing, decimal_comma=table.decimal_comma)
        if text.are_dates:
            return "dates or times"
        if not text.are_meant_as_numbers:
            return _category(name, cells, options.missing)
    numbers = _numbers(table, name, cells, options.missing, first_row=0)
    known = numbers[np.isfinite(numbers)]
    if len(known) == 0 or known.min() == known.max():
        return "constant" if len(known) else "empty"
    return Column(name=name)


def _category_text(cells: pa.ChunkedArray, missing: Sequence[str]) -> pa.ChunkedArray:
    return one_spelling(as_text(cells, (*MISSING_TEXT, *missing)))


def _category(name: str, cells: pa.ChunkedArray, missing: Sequence[str]) -> Column | str:
    text = _category_text(cells, missing)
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
    text = _TextCells(cells, missing, decimal_comma=table.decimal_comma)
    if len(text.others):
        row = int(text.others[0])
        raise InputError(
            f"{table.name}: the column '{name}' holds numbers, but data row "
            f"{first_row + row + 1:,} has '{text.text[row].as_py()[:60]}'. If it stands for a "
            "missing value, list it under data.missing. If it is a number, save it plainly: this "
            "sweep reads by data.rules=1, which knows no units or separators."
        )
    return text.numbers


def _check_one_decimal_mark(table: Table, content: pa.Table, columns: Sequence[Column]) -> None:
    """Beside decimal commas, 1.234 could as well be a thousand and more."""
    names = [c.name for c in columns if c.kind == "number"] if table.decimal_comma else []
    found = {}
    for mark in ",.":
        for name in names:
            marked = content[name].filter(pc.match_substring(content[name], mark))
            if len(marked):
                found[mark] = f"'{marked[0]}' in the column '{name}'"
                break
    if "." in found and table.decimal == "comma":
        raise InputError(
            f"{table.name} has {found['.']}, but data.decimal says that commas mark decimals. "
            "Save it with no thousands separator, or set data.decimal=auto."
        )
    if len(found) == 2:
        raise InputError(
            f"{table.name} has both {found[',']} and {found['.']}, so a point could mark decimals "
            "or thousands. Save it with one decimal mark and no thousands separator."
        )


def _is_words(table: Table, column: pa.ChunkedArray) -> bool:
    if not is_text(column.type):
        return False
    cells = _TextCells(column, (), decimal_comma=table.decimal_comma)
    return not cells.are_meant_as_numbers and not cells.are_dates


def _can_name(table: Table, column: pa.ChunkedArray) -> bool:
    is_whole = pc.all(pc.utf8_is_digit(as_text(column))).as_py()
    return bool(is_whole) or _is_words(table, column)


class _TextCells:
    """A column of text, read as numbers as far as that goes."""

    def __init__(
        self, column: pa.ChunkedArray, missing: Sequence[str], *, decimal_comma: bool
    ) -> None:
        self._column = column
        self._missing = (*MISSING, *missing)
        self.others = np.empty(0, dtype=np.int64)
        """The rows that hold something other than a number."""
        if not missing:  # Else a number may stand for a gap.
            with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                self.numbers = as_floats(column)  # The usual case needs no cleaning.
                return
        if self._count(TRUTH) == self.filled:
            self.numbers = as_floats(pc.equal(pc.utf8_lower(self.text), "true"))
            return
        spelt = pc.replace_substring(self.text, ",", ".") if decimal_comma else self.text
        spelt = pc.replace_substring(spelt, "−", "-")
        readable = pc.match_substring_regex(spelt, NUMBER)
        self.numbers = as_floats(pc.if_else(readable, spelt, None))
        self.others = np.flatnonzero(pc.invert(readable).fill_null(False).to_numpy())

    @cached_property
    def text(self) -> pa.ChunkedArray:
        return as_text(self._column, self._missing)

    @property
    def filled(self) -> int:
        return len(self.text) - self.text.null_count

    @property
    def are_dates(self) -> bool:
        return len(self.others) > 0 and self._count(_DATE_OR_TIME) > self.filled / 2

    @property
    def are_meant_as_numbers(self) -> bool:
        """Most cells are numbers, if perhaps with a unit sign or with separators."""
        if len(self.others) == 0 or len(self.others) <= self.filled / 2:
            return True
        return not self.are_dates and self._count(_NUMBER_IN_ANOTHER_FORM) > self.filled / 2

    def _count(self, pattern: str) -> int:
        return pc.sum(pc.match_substring_regex(self.text, pattern)).as_py() or 0
