"""Lines up views, and labels, that come from different files."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.data.source import Source, TableView, View
from training.errors import InputError, listing


def join_views(sources: list[Source]) -> Source:
    """Views that have ids are matched by id, and the others by position."""
    if len(sources) == 1:
        return sources[0]
    if pictures := [source.name for source in sources if source.images]:
        raise InputError(
            f"Several paths are views of the same samples, but {pictures[0]} holds images, which "
            "cannot be one of several views. Give one folder, file or array of images."
        )
    anchor = next((source for source in sources if source.ids is not None), sources[0])
    joined = Source(listing(s.name for s in sources), anchor.count, ids=anchor.ids)
    joined.is_one_split = all(source.is_one_split for source in sources)
    names = Counter(view.name for source in sources for view in source.views)
    for position, source in enumerate(sources, start=1):
        order = _order_to_match(anchor, source, sources)
        if order is not None:
            joined.notes.append(f"{source.name}: its rows were matched to {anchor.name} by id.")
        for view in source.views:
            name = view.name if names[view.name] == 1 else f"{view.name} ({position})"
            joined.views.append(replace(_reordered(view, order), name=name))
        if joined.labels is None and source.labels is not None:
            joined.labels = source.labels if order is None else source.labels.take(order)
            joined.labels_from = f"{source.labels_from} of {source.name}"
        joined.id_columns += source.id_columns
        joined.columns += source.columns
        joined.notes += source.notes
        joined.warnings += source.warnings
        joined.left_out += source.left_out
    return joined


def check_ids_differ(name: str, ids: pa.ChunkedArray) -> None:
    if pc.count_distinct(ids).as_py() < len(ids):
        counts = pc.value_counts(ids).to_pylist()
        bad = next(row["values"] for row in counts if row["counts"] > 1 or row["values"] is None)
        problem = "a row has no id" if bad is None else f"the id '{bad}' occurs more than once"
        raise InputError(
            f"{name} is matched to other files by id, but {problem}. "
            "Mend it, or name another column with --set data.id=NAME."
        )


def _order_to_match(anchor: Source, source: Source, sources: list[Source]) -> np.ndarray | None:
    """Return which row of `source` belongs to each of `anchor`, or None if they are in step."""
    if anchor.ids is None or source.ids is None:
        if source.count != anchor.count:
            counts = listing(f"{other.name} has {other.count:,}" for other in sources)
            raise InputError(
                f"Views without ids must have the same number of rows, but {counts}. "
                "Give each an id column to match them by."
            )
        _check_repeating_ids_agree(source, sources)
        return None
    if source.ids.equals(anchor.ids):
        return None
    for one, other in ((anchor, source), (source, anchor)):
        assert one.ids is not None
        check_ids_differ(one.name, one.ids)
        absent = one.ids.filter(pc.invert(pc.is_in(one.ids, other.ids)))
        if len(absent):
            raise InputError(
                f"Every view needs every sample, but {other.name} lacks {len(absent):,} id(s) of "
                f"{one.name}: {listing(absent[:5].to_pylist())}. Add or remove those rows."
            )
    return pc.index_in(anchor.ids, source.ids).to_numpy()


def _check_repeating_ids_agree(source: Source, sources: list[Source]) -> None:
    for other in sources:
        for name, values in source.repeating_ids.items():
            if not values.equals(other.repeating_ids.get(name, values)):
                raise InputError(
                    f"{source.name} and {other.name} cannot be lined up: '{name}' is in a "
                    "different order in each, and its values repeat, so it is no id. Sort them "
                    "alike, or give each a column of all-different ids."
                )


def _reordered(view: View, order: np.ndarray | None) -> View:
    if order is None:
        return view
    if isinstance(view, TableView):
        return replace(view, table=view.table.reordered(order))
    whole = next(view.chunks(view.count)) if view.sparse is None else view.sparse
    return view.holding(whole[order])
