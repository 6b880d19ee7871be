"""Files with the same columns are the parts of one table, and never views of the same samples."""

from dataclasses import replace

import pyarrow.compute as pc

from training.core.errors import InputError, listing
from training.data.names import is_named_like_id, is_part
from training.data.tables.cells import as_text
from training.data.tables.table import Table

_IF_VIEWS = "If they are views of the same samples, give their columns different names"


def are_parts(first: Table, other: Table) -> bool:
    """Refuse two tables that could as well be parts as views."""
    pair, are_named = f"{first.name} and {other.name}", is_part(first.name) and is_part(other.name)
    own, theirs = (_measured_columns(table) for table in (first, other))
    if first.named_columns != other.named_columns:
        is_alike = first.has_names and other.has_names and len(own & theirs) > len(own | theirs) / 2
        if is_alike or (are_named and first.name[:4] == other.name[:4]):
            raise InputError(
                f"{pair} look like parts of one table, but their columns differ: only one has "
                f"{listing(sorted(first.named_columns ^ other.named_columns), 5)}. {_IF_VIEWS}."
            )
        return False
    if not first.has_names:  # Like arrays, they may only happen to be equally wide.
        return are_named or first.count != other.count
    for key in filter(is_named_like_id, first.columns):
        ids, further = (as_text(table.column(key)) for table in (first, other))
        if pc.count_distinct(ids).as_py() > 0.9 * len(ids):
            shared = further.filter(pc.is_in(further, ids, skip_nulls=True))
            if len(shared) > len(further) / 2 and not are_named:
                raise InputError(
                    f"{pair} have the same columns and the same ids, such as '{shared[0]}'. "
                    f"{_IF_VIEWS}."
                )
            return True
    if first.count == other.count and not are_named:
        raise InputError(
            f"{pair} have the same columns and as many rows. If they are parts of one table, call "
            f"them part-1, part-2 and so on. {_IF_VIEWS}."
        )
    return True


def joined_parts(parts: list[Table]) -> Table:
    first, *others = parts
    if not others:
        return first
    whole = first.followed_by(others)
    note = f"{whole.name} are taken as the parts of one table, in that order."
    return replace(whole, name=first.folder.resolve().name or "data", notes=[note, *whole.notes])


def _measured_columns(table: Table) -> set[str]:
    return {name.casefold() for name in table.named_columns if not is_named_like_id(name)}
