"""Approximate nearest neighbours, by Faiss: a query looks only into the cells that lie near it."""

from collections.abc import Callable
from typing import Any

import numpy as np

MAX_EXACT_ROWS = 20_000
"""Comparing every pair of more samples than this takes too long."""

ROWS_PER_CELL = 400
FITTED_ROWS_PER_CELL = 48
NEAR_CELLS = 12
QUERY_ROWS = 20_000


def approximate_neighbours(x: np.ndarray, reach: int) -> np.ndarray:
    """For each row its `reach` nearest others, nearest first."""
    index = _index_of(x, ROWS_PER_CELL, NEAR_CELLS)
    graph = np.empty((len(x), reach), np.int32)
    # Queries that come cell by cell find the rows that they need in the processor's cache.
    by_cell = np.argsort(index.quantizer.assign(x, 1)[:, 0], kind="stable")
    for rows in np.split(by_cell, range(QUERY_ROWS, len(x), QUERY_ROWS)):
        found = _search(index, x[rows], reach + 1)
        itself_last = np.argsort(found == rows[:, None], axis=1, kind="stable")
        graph[rows] = np.take_along_axis(found, itself_last[:, :reach], axis=1)
    return graph


def approximate_nearest(fitted: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return what gives any rows the position of their nearest fitted one."""
    index = _index_of(fitted, rows_per_cell=100, near_cells=4)
    return lambda rows: _search(index, rows, 1)[:, 0]


def _index_of(x: np.ndarray, rows_per_cell: int, near_cells: int) -> Any:
    import faiss  # Small data needs none of it.

    index: Any = faiss.index_factory(x.shape[1], f"IVF{max(1, len(x) // rows_per_cell)},Flat")
    index.cp.max_points_per_centroid = FITTED_ROWS_PER_CELL
    index.cp.min_points_per_centroid = 1
    index.nprobe = near_cells
    # Rows that repeat all fall into one cell, and reading it whole would take quadratic time.
    index.max_codes = 4 * near_cells * rows_per_cell
    index.train(x)
    index.add(x)
    return index


def _search(index: Any, queries: np.ndarray, count: int) -> np.ndarray:
    import faiss

    found = index.search(queries, count)[1]
    if (is_short := found[:, -1] < 0).any():  # The cells around an outlier may be nearly empty.
        further = faiss.SearchParametersIVF()
        further.nprobe, further.max_codes = index.nlist, index.max_codes
        found[is_short] = index.search(queries[is_short], count, params=further)[1]
    return found
