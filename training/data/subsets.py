"""Some rows of a source, or several sources one after another. No image is decoded for it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import vstack

from training.core.errors import InputError, listing
from training.data.schema import SchemaMismatch
from training.data.source import ArrayView, Source, TableView, View

CHUNK_VALUES = 2**21


def subset(source: Source, rows: np.ndarray) -> Source:
    """They keep their ids and their positions in the input. Images must stay in their order."""
    if np.array_equal(rows, np.arange(source.count)):
        return source
    is_kept, images = np.bincount(rows, minlength=source.count) > 0, source.images

    def taken(values: Any) -> Any:
        return None if values is None else values.take(rows)

    return replace(
        source,
        count=len(rows),
        views=[_view_subset(view, rows, is_kept) for view in source.views],
        images=(lambda: compress(images(), is_kept)) if images else None,
        keys={name: keys.take(rows) for name, keys in source.keys.items()},
        positions=source.input_rows(rows),
        **{name: taken(getattr(source, name)) for name in ("ids", "labels", "hints", "is_blank")},
    )


def _view_subset(view: View, rows: np.ndarray, is_kept: np.ndarray) -> View:
    count = len(rows)
    if isinstance(view, TableView):
        return replace(view, count=count, table=view.table.take(rows))
    if view.sparse is not None or (np.diff(rows) < 0).any():
        whole = next(view.chunks(view.count)) if view.sparse is None else view.sparse
        return view.holding(whole[rows])
    step = max(1, CHUNK_VALUES // view.width)

    def kept() -> Iterator[np.ndarray]:
        for number, chunk in enumerate(view.chunks(step)):
            yield chunk[is_kept[number * step : (number + 1) * step]]

    return replace(view, count=count, chunks=in_even_chunks(kept))


def with_features(view: ArrayView, names: Sequence[str]) -> ArrayView:
    """Pick features by their names, as another file may have more of them or another order."""
    positions = {name: position for position, name in enumerate(view.feature_names or ())}
    if absent := [name for name in names if name not in positions]:
        raise SchemaMismatch(
            f"{view.name} lacks {len(absent):,} feature(s) that the model needs: "
            f"{listing(absent, 8)}."
        )
    order = [positions[name] for name in names]
    picked = replace(view, width=len(order), feature_names=names)
    if view.sparse is not None:
        return picked.holding(view.sparse[:, order])
    return replace(picked, chunks=lambda rows: (chunk[:, order] for chunk in view.chunks(rows)))


def concatenated(splits: dict[str, Source]) -> Source:
    """Ids get their split's name in front, for two splits may use the same ones."""
    sources = list(splits.values())
    first = sources[0]
    if len(sources) == 1:
        return first
    if len({(source.images is None, len(source.views)) for source in sources}) > 1:
        raise _unlike(sources)
    ids = [
        pc.binary_join_element_wise(f"{split}/", source.ids_at(np.arange(source.count)), "")
        for split, source in splits.items()
    ]
    images = [source.images for source in sources if source.images]
    starts = np.cumsum([0, *(source.count + len(source.other_rows) for source in sources)])
    placed = list(zip(starts.tolist(), sources, strict=False))
    joined = replace(
        first,
        name=" + ".join(dict.fromkeys(source.name for source in sources)),
        count=sum(source.count for source in sources),
        views=[_joined_view(sources, position) for position in range(len(first.views))],
        images=(lambda: chain.from_iterable(each() for each in images)) if images else None,
        keys={},
        positions=np.concatenate([start + source.rows for start, source in placed]),
        other_rows=[r._replace(row=start + r.row) for start, s in placed for r in s.other_rows],
        is_blank=None,
        labels=_end_to_end([source.labels for source in sources], sources),
        labels_from=next(filter(None, (source.labels_from for source in sources)), None),
        hints=_end_to_end([source.hints for source in sources], sources),
        notes=list(dict.fromkeys(note for source in sources for note in source.notes)),
    )
    joined.identify(first.id_column, _end_to_end(ids, sources))
    return joined


def _end_to_end(columns: list[Any], sources: list[Source]) -> Any:
    if all(column is None for column in columns):
        return None
    pairs = zip(columns, sources, strict=True)
    parts = ([pa.nulls(s.count, pa.string())] if c is None else c.chunks for c, s in pairs)
    return pa.chunked_array(chain.from_iterable(parts), pa.string())


def _joined_view(sources: list[Source], position: int) -> View:
    views = [source.views[position] for source in sources]
    first, count = views[0], sum(view.count for view in views)
    if isinstance(first, TableView):
        tables = [view.table for view in views if isinstance(view, TableView)]
        if len(tables) < len(views):
            raise _unlike(sources)
        return replace(first, count=count, table=first.table.followed_by(tables[1:]), roles={})
    arrays = [view for view in views if isinstance(view, ArrayView) and view.width == first.width]
    if len(arrays) < len(views) or any(v.feature_names != first.feature_names for v in arrays):
        raise _unlike(sources)
    if all(view.sparse is not None for view in arrays):
        return first.holding(vstack([view.sparse for view in arrays]))
    step = max(1, CHUNK_VALUES // first.width)
    chunks = in_even_chunks(lambda: chain.from_iterable(view.chunks(step) for view in arrays))
    return replace(first, count=count, chunks=chunks, sparse=None)


def in_even_chunks(
    pieces: Callable[[], Iterator[np.ndarray]],
) -> Callable[[int], Iterator[np.ndarray]]:
    """Views are read side by side, so each must give exactly the rows that are asked for."""

    def chunks(rows: int) -> Iterator[np.ndarray]:
        held = None
        for piece in pieces():
            held = piece if held is None else np.concatenate([held, piece])
            while len(held) >= rows:
                yield held[:rows]
                held = held[rows:]
        if held is not None and len(held):
            yield held

    return chunks


def _unlike(sources: list[Source]) -> InputError:
    return InputError(
        f"data.splits: {listing(source.name for source in sources)} cannot be joined, because "
        "they differ in their views or their number of features."
    )
