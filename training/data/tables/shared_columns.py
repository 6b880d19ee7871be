"""A column that two tables both hold, with the same values, shows how their rows line up."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import combinations

import pyarrow as pa
import pyarrow.compute as pc

from training.data.names import is_named_like_id
from training.data.tables.cells import as_text, is_flat, one_spelling, share_matching
from training.data.tables.forms import MIN_ROWS, are_nearly_distinct, without_midnight
from training.data.tables.table import Table

SURVEYED_COLUMNS = 12
_FRACTION = r"^-?\d*[.,]\d+$"


def shared_columns(
    one: Table, other: Table, unused: Collection[str] = ()
) -> Iterator[tuple[str, pa.ChunkedArray, pa.ChunkedArray]]:
    """Their names, and their cells in each. They hold the same values equally often."""
    both = one.named_columns.intersection(other.named_columns).difference(unused)
    flat = [
        n for n in one.columns if n in both and is_flat(one.types[n]) and is_flat(other.types[n])
    ]
    for name in flat[:SURVEYED_COLUMNS]:
        own, theirs = (
            one_spelling(without_midnight(as_text(table.column(name)))) for table in (one, other)
        )
        is_telling = one.has_names or _are_keys(own)  # Unnamed columns of 0 and 1 agree by chance.
        if is_telling and own.drop_null().sort().equals(theirs.drop_null().sort()):
            yield name, own, theirs


def with_shared_keys(tables: list[Table], unused: Collection[str]) -> list[Table]:
    """For views with no id in common: all-different values that each holds are their key."""
    keys: set[str] = set()
    for one, other in combinations(tables, 2):
        has_id = any(map(is_named_like_id, one.named_columns & other.named_columns - set(unused)))
        if not has_id and not (one.index and other.index):
            keys |= {n for n, cells, _ in shared_columns(one, other, unused) if _are_keys(cells)}
    return [replace(table, shared_keys=frozenset(keys)) for table in tables] if keys else tables


def _are_keys(cells: pa.ChunkedArray) -> bool:
    filled = cells.drop_null()
    is_varied = are_nearly_distinct(pc.count_distinct(filled).as_py(), len(cells))
    return len(filled) >= MIN_ROWS and is_varied and not share_matching(filled, _FRACTION)
