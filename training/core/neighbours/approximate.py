"""Approximate nearest neighbours, by Faiss: a query looks only into the cells that lie near it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from training.core.neighbours.cells import Cells, exactly_nearest
from training.core.sampling import sampled_rows

MAX_EXACT_ROWS = 20_000
"""Comparing every pair of more samples than this takes too long."""

ROWS_PER_CELL = 400
FITTED_ROWS_PER_CELL = 48
NEAR_CELLS = 12

MAX_FLAT_ROWS = 200_000
"""Comparing every row with every centre is quadratic too. For more, the cells form regions."""

NEAR_REGIONS = 8
# Regions make centres cheap to search, and smaller cells find as much in fewer rows.
ROWS_PER_SMALL_CELL = 200
NEAR_SMALL_CELLS = 20

MAX_VALUE = 1e15
"""The squares of larger ones could overflow."""


def approximate_neighbours(x: np.ndarray, reach: int) -> np.ndarray:
    """For each row its `reach` nearest others, nearest first."""
    if max(x.max(), -x.min()) > MAX_VALUE:
        x = x.clip(-MAX_VALUE, MAX_VALUE)
    centres, near_cells = _flat_cells(x) if len(x) <= MAX_FLAT_ROWS else _cells_in_regions(x)
    found = Cells.of(x, centres, near_cells[:, 0]).nearest(x, near_cells, reach + 1)
    is_itself = found == np.arange(len(x))[:, None]
    is_itself[:, -1] |= ~is_itself.any(axis=1)  # Its copies may have crowded a row out.
    return found[~is_itself].reshape(len(x), reach)


def _flat_cells(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells' centres, and for each row the nearest cells."""
    centres = _centres(x, max(1, len(x) // ROWS_PER_CELL))
    return centres, exactly_nearest(x, centres, NEAR_CELLS)


def _cells_in_regions(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `_flat_cells`. Each region is cut into cells by itself."""
    count = len(x) // ROWS_PER_SMALL_CELL
    fitted = x[sampled_rows(len(x), count * FITTED_ROWS_PER_CELL)]
    region_centres = _centres(fitted, math.isqrt(count))
    region_of_row = exactly_nearest(fitted, region_centres, 1)[:, 0]
    used, sizes = np.unique(region_of_row, return_counts=True)
    counts = np.maximum(1, sizes // FITTED_ROWS_PER_CELL)
    of_regions = (fitted[region_of_row == region] for region in used)
    centres = np.concatenate(list(map(_centres, of_regions, counts.tolist())))
    regions = Cells.of(centres, region_centres, used.repeat(counts))
    near_regions = exactly_nearest(x, region_centres, NEAR_REGIONS)
    return centres, regions.nearest(x, near_regions, min(NEAR_SMALL_CELLS, len(centres)))


def _centres(x: np.ndarray, count: int) -> np.ndarray:
    index = _trained_index(x, count)
    return index.quantizer.reconstruct_n()


def approximate_nearest(fitted: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return what gives any rows the position of their nearest fitted one."""
    rows_per_cell, near_cells = 100, 4
    index = _trained_index(fitted, max(1, len(fitted) // rows_per_cell))
    index.nprobe, index.max_codes = near_cells, 4 * near_cells * rows_per_cell
    index.add(fitted)
    return lambda rows: _search(index, rows, 1)[:, 0]


def _trained_index(x: np.ndarray, cells: int) -> Any:
    import faiss  # Small data needs none of it.

    index: Any = faiss.index_factory(x.shape[1], f"IVF{cells},Flat")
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
