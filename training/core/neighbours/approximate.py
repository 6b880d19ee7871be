"""Approximate nearest neighbours, by Faiss: a query looks only into the cells that lie near it."""

from collections.abc import Callable
from typing import Any

import numpy as np

MAX_EXACT_ROWS = 20_000
"""Comparing every pair of more samples than this takes too long."""

ROWS_PER_CELL = 200
FITTED_ROWS_PER_CELL = 48
NEAR_CELLS = 20
QUERIES_AT_ONCE = 100_000

MAX_FLAT_CELLS = 1000
"""Comparing every row with every centre is quadratic too. More centres get an HNSW graph."""

MAX_VALUE = 1e15
"""The squares of larger ones could overflow."""


def approximate_neighbours(x: np.ndarray, reach: int) -> np.ndarray:
    """For each row its `reach` nearest others, nearest first."""
    if max(x.max(), -x.min()) > MAX_VALUE:
        x = x.clip(-MAX_VALUE, MAX_VALUE)
    index, found = _index_of(x, ROWS_PER_CELL, NEAR_CELLS), np.empty((len(x), reach + 1), np.int32)
    # Queries from one cell read the same cells, which then stay in the processor's cache.
    by_cell = np.argsort(index.quantizer.assign(x, 1)[:, 0], kind="stable")
    for rows in np.split(by_cell, range(QUERIES_AT_ONCE, len(x), QUERIES_AT_ONCE)):
        found[rows] = _search(index, x[rows], reach + 1)
    is_itself = found == np.arange(len(x))[:, None]
    is_itself[:, -1] |= ~is_itself.any(axis=1)  # Its copies may have crowded a row out.
    return found[~is_itself].reshape(len(x), reach)


def approximate_nearest(fitted: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return what gives any rows the position of their nearest fitted one."""
    index = _index_of(fitted, rows_per_cell=100, near_cells=4)
    return lambda rows: _search(index, rows, 1)[:, 0]


def _index_of(x: np.ndarray, rows_per_cell: int, near_cells: int) -> Any:
    import faiss  # Small data needs none of it.

    cells = max(1, len(x) // rows_per_cell)
    centres = "_HNSW32" if cells > MAX_FLAT_CELLS else ""
    index: Any = faiss.index_factory(x.shape[1], f"IVF{cells}{centres},Flat")
    index.cp.max_points_per_centroid = FITTED_ROWS_PER_CELL
    index.cp.min_points_per_centroid = 1
    index.train(x)
    index.add(x)
    # Rows that repeat all fall into one cell, and reading it whole would take quadratic time.
    index.nprobe, index.max_codes = near_cells, 4 * near_cells * rows_per_cell
    return index


def _search(index: Any, queries: np.ndarray, count: int) -> np.ndarray:
    import faiss

    found = index.search(queries, count)[1]
    if (is_short := found[:, -1] < 0).any():  # The cells around an outlier may be nearly empty.
        further = faiss.SearchParametersIVF()
        further.nprobe, further.max_codes = index.nlist, index.max_codes
        found[is_short] = index.search(queries[is_short], count, params=further)[1]
    return found
