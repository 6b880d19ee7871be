"""What single samples hold: to show them to the user, and to know them again in another file."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.data.source import ArrayView, Source, TableView
from training.data.subsets import subset
from training.data.tables.cells import as_mask, as_text, folded, is_flat, one_spelling
from training.data.tables.columns import encoded
from training.data.tables.numbers import read_numbers

MAX_SHOWN_COLUMNS = 40
ROUNDING = 0.01
"""A spreadsheet saves numbers as it shows them."""


def shown_cells(
    source: Source, samples: np.ndarray, hidden: set[str], first: Sequence[str] = ()
) -> dict[str, pa.ChunkedArray]:
    """Some columns of these samples, as the input has them: texts, then `first`, then others."""
    distinct, order = np.unique(samples, return_inverse=True)
    texts = [name for origin in source.schema.embedded or () for name in origin.columns]
    places = {name: place for place, name in enumerate(dict.fromkeys([*texts, *first]))}

    def shown(names: Iterable[str]) -> list[str]:
        return sorted(names, key=lambda name: places.get(name, len(places)))[:MAX_SHOWN_COLUMNS]

    chosen, columns = subset(source, distinct), dict[str, pa.ChunkedArray]()
    if chosen.images and all(isinstance(image, Path) for image in islice(chosen.images(), 1)):
        columns["picture"] = pa.chunked_array([list(map(str, chosen.images()))], pa.string())
    for view in chosen.views:
        if isinstance(view, TableView):
            table = view.table
            names = [n for n in table.columns if is_flat(table.types[n]) and n not in hidden]
            names = shown(name for name in names if not table.is_saved_index(name))
            columns |= dict(zip(names, table.read(names).columns, strict=True))
        else:
            own = view.feature_names or [f"{view.name}[{n}]" for n in range(view.width)]
            position = {name: n for n, name in enumerate(own)}
            kept = [position[name] for name in shown(position)]
            x = np.vstack([row[:, kept] for row in view.chunks(1)]).astype(np.float32)
            columns |= {
                own[n]: pa.chunked_array([cells]) for n, cells in zip(kept, x.T, strict=True)
            }
    return {name: columns[name].take(order) for name in shown(columns)}


def differing(own: pa.ChunkedArray, copied: pa.ChunkedArray, source: Source) -> np.ndarray:
    """Mark the cells of a copy that differ by more than saving it again would explain."""
    missing = source.schema.missing
    one, two = (read_numbers(cells, missing, None).values for cells in (own, copied))
    are_close = np.isclose(one, two, rtol=ROUNDING, atol=ROUNDING * np.nan_to_num(one).std())
    texts = (pc.utf8_ltrim(_plain(cells), "'") for cells in (own, copied))
    return as_mask(pc.not_equal(*texts)) & ~are_close


def digests(source: Source, samples: np.ndarray) -> list[str]:
    """Of each of these samples' values, whatever the format. `samples` are in rising order."""
    parts = zip(*_values(subset(source, samples)), strict=True)
    return [hashlib.sha256(b"\0".join(each)).hexdigest()[:12] for each in parts]


def _values(source: Source) -> Iterator[list[bytes]]:
    schema = source.schema
    columns = {column.name: column for view in schema.views or () for column in view.columns or ()}
    if source.images:
        contents = (i.read_bytes() if isinstance(i, Path) else bytes(i) for i in source.images())
        yield [hashlib.sha256(content).digest() for content in contents]
    for view in source.views:
        if isinstance(view, ArrayView):
            yield [hashlib.sha256(x.astype(np.float32).tobytes()).digest() for x in view.chunks(1)]
            continue
        names = sorted(view.table.types.keys() & schema.feature_columns)
        for name, cells in zip(names, view.table.read(names).columns, strict=True):
            if name in columns and columns[name].kind != "category":
                x = encoded(view.table, columns[name], cells, schema.missing, 0)
                yield [row.tobytes() for row in x.astype(np.float32)]
            else:
                yield _plain(cells).fill_null("").cast(pa.binary()).to_pylist()


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return folded(one_spelling(as_text(cells)))
