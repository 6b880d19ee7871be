"""Vectors that were saved as text in one cell, as pandas does with a column of arrays."""

import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan)"
_WRAPPER = r"(?i)^(?:array|tensor)\(|,\s*dtype=[\w.]+\)$|\]\)$|np\.float\d+\(|\)\s*(,|\]$)"
_IN_BRACKETS = rf"(?i)^[\[({{]+\s*{_NUMBER}(?:[\s,;]+{_NUMBER})+[\s,]*[\])}}]*$"
_BARE = rf"(?i)^{_NUMBER}(?:(?:[,;|]\s*|\s+){_NUMBER}){{3,}}$"
_SHORTENED = r"^(array\(|tensor\()?\[.*[\d.],? +\.\.\.,?\s+-?\d"


def share_of_vectors(text: pa.ChunkedArray) -> float:
    """Bins, such as (0, 5], and phone numbers are not among them."""
    plain = _unwrapped(text.drop_null())
    is_bin = pc.match_substring_regex(text.drop_null(), r"^(\([^()]*\]|\[[^()]*\))$")
    is_bare = pc.and_(pc.match_substring_regex(plain, _BARE), pc.match_substring(plain, "."))
    is_vector = pc.or_(pc.match_substring_regex(plain, _IN_BRACKETS), is_bare)
    return pc.mean(pc.and_not(is_vector, is_bin).cast(pa.int8())).as_py() or 0.0


def are_shortened(text: pa.ChunkedArray) -> bool:
    """NumPy prints only the ends of a long array."""
    return bool(pc.all(pc.match_substring_regex(text, _SHORTENED)).as_py())


def as_lists(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Raises pyarrow.ArrowInvalid for a cell that is not numbers."""
    spaced = pc.replace_substring_regex(_unwrapped(text), r"[\[\](){},;|]", " ")
    trimmed = pc.utf8_trim_whitespace(spaced)
    filled = pc.if_else(pc.equal(trimmed, ""), None, trimmed)
    return pc.utf8_split_whitespace(filled).cast(pa.list_(pa.float64()))


def _unwrapped(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(text, _WRAPPER, r"\1")
