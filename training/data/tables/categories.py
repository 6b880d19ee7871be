"""Tells which cells of a column of words are the same category, and which are missing."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from training.data.tables.cells import as_text, one_spelling

_MISSING = r"(?i)^(n/a|nan|null|\(null\)|\(blank\)|<na>|\\n|\?|\.|#n/a|#[a-z/]+0?[!?])$"
_CODE = r"^[A-Z]{2,5}$"
_ANSWERS = ("YES", "NO", "TRUE", "FALSE")


def spelt_cells(cells: pa.ChunkedArray, missing: Sequence[str]) -> pa.ChunkedArray:
    """Null where a cell is missing. `NA` is kept, as it may be a code."""
    text = one_spelling(as_text(cells, ("", *missing)))
    return pc.if_else(pc.match_substring_regex(text, _MISSING), None, text)


def folded(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Without what tells `New York` from `new  york.`"""
    lower = pc.utf8_lower(pc.utf8_normalize(text, "NFKC"))
    return pc.replace_substring_regex(lower, r"[\s\pZ\x{200b}\x{feff}]+|(\pL)\.$", r"\1")


def spellings_by_category(text: pa.ChunkedArray) -> list[list[str]]:
    """Each category's spellings, the commonest first. The order does not depend on them."""
    counts = pc.value_counts(text.drop_null())
    order = pc.array_sort_indices(counts.field("counts"), "descending")
    values = counts.field("values").take(order)
    groups: dict[str, list[str]] = {}
    for key, value in zip(folded(values).to_pylist(), values.to_pylist(), strict=True):
        groups.setdefault(key, []).append(value)
    return [groups[key] for key in sorted(groups)]


def is_na(spelling: str) -> bool:
    return spelling.lower() == "na"


def is_na_a_code(categories: Sequence[str]) -> bool:
    """Beside EU and APAC, or DE and ZA, it is North America or Namibia."""
    others = [name for name in categories if not is_na(name) and name not in _ANSWERS]
    are_codes = pc.match_substring_regex(pa.array(others, pa.string()), _CODE)
    return "NA" in categories and bool(others) and pc.all(are_codes).as_py()
