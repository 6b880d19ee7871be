"""What single samples hold: to show them to the user, and to know them again in another file."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas.util import hash_array
from scipy.sparse import csr_array, issparse

from training.data.source import ArrayView, Source, TableView
from training.data.subsets import CHUNK_VALUES, subset
from training.data.tables.cells import as_mask, as_text, folded, is_flat, one_spelling
from training.data.tables.columns import encoded
from training.data.tables.numbers import read_numbers

MAX_SHOWN_COLUMNS = 40
ROUNDING = 0.01
"""A spreadsheet saves numbers as it shows them."""


def shown_cells(
    source: Source,
    samples: np.ndarray,
    hidden: set[str],
    first: Sequence[str] = (),
    most: int = MAX_SHOWN_COLUMNS,
) -> dict[str, pa.ChunkedArray]:
    """Some columns of these samples, as the input has them: texts, then `first`, then others."""
    distinct, order = np.unique(samples, return_inverse=True)
    texts = [name for origin in source.schema.embedded or () for name in origin.columns]
    places = {name: place for place, name in enumerate(dict.fromkeys([*texts, *first]))}

    def shown(names: Iterable[str]) -> list[str]:
        return sorted(names, key=lambda name: places.get(name, len(places)))[:most]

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
            if view.sparse is None:
                chunks = view.chunks(max(1, CHUNK_VALUES // view.width))
                x = np.vstack([chunk[:, kept] for chunk in chunks]).astype(np.float32)
            else:
                x = view.sparse[:, kept].toarray().astype(np.float32)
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


def digests(source: Source, samples: np.ndarray) -> np.ndarray:
    """Of each of these samples' values, whatever the format. `samples` are in rising order."""
    total = np.zeros(len(samples), np.uint64)
    for part in _hashed_values(subset(source, samples)):
        total = hash_array(total + part)
    return total.view(np.int64)


def _hashed_values(source: Source) -> Iterator[np.ndarray]:
    schema = source.schema
    columns = {column.name: column for view in schema.views or () for column in view.columns or ()}
    if source.images:
        contents = (i.read_bytes() if isinstance(i, Path) else bytes(i) for i in source.images())
        yield np.frombuffer(b"".join(hashlib.sha256(c).digest()[:8] for c in contents), np.uint64)
    for view in source.views:
        if isinstance(view, ArrayView):
            chunks = view.chunks(max(1, CHUNK_VALUES // view.width))
            yield np.concatenate(
                list(map(_hashed_rows, chunks if view.sparse is None else [view.sparse]))
            )
            continue
        names = sorted(view.table.types.keys() & schema.feature_columns)
        for name, cells in zip(names, view.table.read(names).columns, strict=True):
            if name in columns and columns[name].kind != "category":
                yield _hashed_rows(encoded(view.table, columns[name], cells, schema.missing, 0))
            else:
                yield hash_array(_plain(cells).fill_null("").to_numpy())


def _hashed_rows(x: Any) -> np.ndarray:
    """A sum of the values' bits, to which zeros add nothing, so a sparse row is as a dense one."""
    weights = hash_array(np.arange(1, x.shape[1] + 1)) | np.uint64(1)
    values = np.nan_to_num(np.asarray(x.data if issparse(x) else x, np.float32), nan=np.pi) + 0
    bits = values.view(np.uint32).astype(np.uint64)
    return (csr_array((bits, x.indices, x.indptr), x.shape) if issparse(x) else bits) @ weights


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return folded(one_spelling(as_text(cells)))
