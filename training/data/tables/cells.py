"""Finds the numbers, the text and the gaps in a column."""

import contextlib
import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING_TEXT = ("", "na", "n/a", "#n/a", "nan", "null", "?")
MISSING = (*MISSING_TEXT, "none", "-")
"""Among numbers. Among words, the last two may well be categories."""

_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_TRUTH = r"(?i)^(true|false)$"
_SIGNS = r"[^\pL\d\[\]]{0,3}"  # not square brackets: "(0, 5]" is a bin
_NUMBER_IN_ANOTHER_FORM = rf"^{_SIGNS}\d[\d.,'’\pZ]*([eE][+-]?\d+)?{_SIGNS}$"  # noqa: RUF001
_DATE_OR_TIME = r"^(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}:\d{2}|\d{1,2} \pL{3,9} \d{4})"


def is_number(cell: str) -> bool:
    return bool(re.match(_NUMBER, cell.strip().replace(",", ".")))


def is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or kind == pa.string_view()


def is_numeric(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests) or pa.types.is_null(kind)


def is_number_list(kind: pa.DataType) -> bool:
    tests = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(test(kind) for test in tests) and is_numeric(kind.value_type)


def as_text(column: pa.ChunkedArray, missing: Sequence[str] = ("",)) -> pa.ChunkedArray:
    """Return trimmed text, null where a cell is one of `missing` in any letter case."""
    if pa.types.is_floating(column.type):
        missing = (*missing, "nan")
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    gaps = pa.array([word.lower() for word in missing], pa.string())
    return pc.if_else(pc.is_in(pc.utf8_lower(text), gaps), None, text)


def one_spelling(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Files and DataFrames write one code as 1, 1.0 or 01, and as True or TRUE."""
    text = pc.replace_substring_regex(text, r"^(-?)0*(\d+)([.,]0+)?$", r"\1\2")
    return pc.if_else(pc.match_substring_regex(text, _TRUTH), pc.utf8_lower(text), text)


def as_floats(column: pa.ChunkedArray) -> np.ndarray:
    return column.cast(pa.float64(), safe=False).to_numpy()


class TextCells:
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
        if self._count(_TRUTH) == self.filled:
            self.numbers = as_floats(pc.equal(pc.utf8_lower(self.text), "true"))
            return
        spelt = pc.replace_substring(self.text, ",", ".") if decimal_comma else self.text
        spelt = pc.replace_substring(spelt, "−", "-")
        readable = pc.match_substring_regex(spelt, _NUMBER)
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
