"""Approximate nearest neighbours, by Faiss: a query looks only into the cells that lie near it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from training.graph.cells import Cells

MAX_EXACT_ROWS = 20_000
"""Comparing every pair of more samples than this takes too long."""

ROWS_PER_CELL = 400
FITTED_ROWS_PER_CELL = 48
NEAR_CELLS = 12
MAX_READ_ROWS = 4 * NEAR_CELLS * ROWS_PER_CELL
"""Of one cell. Rows that repeat all fall into one, and reading it whole takes quadratic time."""


def approximate_neighbours(x: np.ndarray, reach: int) -> np.ndarray:
    """For each row its `reach` nearest others, nearest first."""
    index = _trained_index(x, ROWS_PER_CELL)
    near_cells = index.quantizer.assign(x, min(NEAR_CELLS, index.nlist))
    cells = Cells.of(x, near_cells[:, 0], index.nlist, MAX_READ_ROWS)
    found = cells.nearest(x, near_cells, reach + 1)
    while (is_short := found[:, -1] < 0).any():  # The cells around an outlier may be nearly empty.
        near_cells = index.quantizer.assign(x[is_short], min(4 * near_cells.shape[1], index.nlist))
        found[is_short] = cells.nearest(x[is_short], near_cells, reach + 1)
    is_itself = found == np.arange(len(x))[:, None]
    is_itself[:, -1] |= ~is_itself.any(axis=1)  # Its copies may have crowded a row out.
    return found[~is_itself].reshape(len(x), reach)


def approximate_nearest(fitted: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return what gives any rows the position of their nearest fitted one."""
    rows_per_cell, near_cells = 100, 4
    index = _trained_index(fitted, rows_per_cell)
    index.nprobe, index.max_codes = near_cells, 4 * near_cells * rows_per_cell
    index.add(fitted)
    return lambda rows: _search(index, rows, 1)[:, 0]


def _trained_index(x: np.ndarray, rows_per_cell: int) -> Any:
    import faiss  # Small data needs none of it.

    index: Any = faiss.index_factory(x.shape[1], f"IVF{max(1, len(x) // rows_per_cell)},Flat")
    index.cp.max_points_per_centroid = FITTED_ROWS_PER_CELL
    index.cp.min_points_per_centroid = 1
    index.train(x)
    return index


def _search(index: Any, queries: np.ndarray, count: int) -> np.ndarray:
    import faiss

    found = index.search(queries, count)[1]
    if (is_short := found[:, -1] < 0).any():  # The cells around an outlier may be nearly empty.
        further = faiss.SearchParametersIVF()
        further.nprobe, further.max_codes = index.nlist, index.max_codes
        found[is_short] = index.search(queries[is_short], count, params=further)[1]
    return found
