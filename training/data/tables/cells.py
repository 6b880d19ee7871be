"""What kind of values a column holds, and those values as text or as floats."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING_TEXT = ("", "na", "n/a", "#n/a", "nan", "null", "?")
MISSING = (*MISSING_TEXT, "none", "-")
"""Among numbers. Among words, the last two may well be categories."""

NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
TRUTH = r"(?i)^(true|false)$"


def is_number(cell: str) -> bool:
    return bool(re.match(NUMBER, cell.strip().replace(",", ".")))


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
    return pc.if_else(pc.match_substring_regex(text, TRUTH), pc.utf8_lower(text), text)


def as_floats(column: pa.ChunkedArray) -> np.ndarray:
    return column.cast(pa.float64(), safe=False).to_numpy()


def is_coded(cells: pa.ChunkedArray) -> bool:
    """Whether pandas or Arrow holds the column as categories."""
    return pa.types.is_dictionary(cells.type) and not is_text(cells.type)
