"""What kind of values a column holds, and those values as text or as floats."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NUMBER = r"(?i)^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$"
SURVEYED_CELLS = 200
MIN_PROSE_WORDS = 4
UNSPACED_SCRIPT = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}].{5}"


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def is_numeric(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests) or pa.types.is_null(kind)


def is_number_list(kind: pa.DataType) -> bool:
    tests = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(test(kind) for test in tests) and is_numeric(kind.value_type)


def is_encoded_image(kind: pa.DataType) -> bool:
    is_struct = pa.types.is_struct(kind) and "bytes" in kind.names
    return is_struct or kind in (pa.binary(), pa.large_binary())


def is_flat(kind: pa.DataType) -> bool:
    """Whether each cell is one value that can be written as text."""
    return is_text(kind) or is_numeric(kind) or pa.types.is_temporal(kind)


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return trimmed text, null where a cell is empty. Whole floats keep all their digits."""
    if pa.types.is_floating(cells.type):
        values = as_floats(cells)
        is_whole = (values == np.floor(values)) & (abs(values) < 2**63)
        whole = pa.array(np.where(is_whole, values, 0).astype(np.int64)).cast(pa.string())
        cells = pc.if_else(is_whole, whole, cells.cast(pa.string()))
        return pc.if_else(np.isnan(values), None, cells)
    text = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    return pc.if_else(pc.equal(text, ""), None, text)


def one_spelling(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Files and DataFrames write one code as 1, 1.0 or 01, and as True or TRUE."""
    text = pc.replace_substring_regex(text, r"^(-?)0*(\d+)([.,]0+)?$", r"\1\2")
    is_truth = pc.match_substring_regex(text, "(?i)^(true|false)$")
    return pc.if_else(is_truth, pc.utf8_lower(text), text)


def folded(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without what tells `New York` from `new  york.`"""
    lower = pc.utf8_lower(pc.utf8_normalize(text, "NFKC"))
    return pc.replace_substring_regex(lower, r"[\s\pZ\x{200b}\x{feff}]+|(\pL)\.$", r"\1")


def as_floats(cells: pa.ChunkedArray) -> np.ndarray:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def as_mask(truths: pa.ChunkedArray) -> np.ndarray:
    return truths.fill_null(False).to_numpy(zero_copy_only=False)


def matching(text: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return as_mask(pc.match_substring_regex(text, pattern))


def share_matching(text: pa.ChunkedArray, pattern: str) -> float:
    return float(matching(text, pattern).mean()) if len(text) else 0.0


def surveyed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """About SURVEYED_CELLS of the filled cells, evenly spread."""
    filled = cells.drop_null()
    return filled.take(np.arange(0, len(filled), max(1, len(filled) // SURVEYED_CELLS)))


def mean_words(text: pa.ChunkedArray) -> float:
    return pc.mean(pc.count_substring_regex(text, r"\pL\S*")).as_py() or 0.0


def is_prose(text: pa.ChunkedArray) -> bool:
    """Whether the cells are sentences, in a language with or without spaces."""
    return mean_words(text) >= MIN_PROSE_WORDS or share_matching(text, UNSPACED_SCRIPT) > 0.5
