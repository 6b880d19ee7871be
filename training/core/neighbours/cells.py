"""Rows grouped in cells, and the exact search of some of the cells for each query.

Faiss compares a query with one row at a time. Here a cell meets all its queries in a matrix
product, which is about twice as fast.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from threadpoolctl import threadpool_limits

DISTANCES_AT_ONCE = 2**18
"""So many stay in the processor's cache."""

QUERIES_AT_ONCE = 50_000
"""Each thread takes so many, in the order of their cells, so that they share most of the others."""

MAX_READ_ROWS = 19_200
"""Of one cell. Rows that repeat all fall into one, and reading it whole takes quadratic time."""


@dataclass(frozen=True)
class Cells:
    x: np.ndarray
    centres: np.ndarray
    members: list[np.ndarray]
    """The rows of each cell."""

    @classmethod
    def of(cls, x: np.ndarray, centres: np.ndarray, cell_of_row: np.ndarray) -> "Cells":
        members = _rows_by_cell(cell_of_row[:, None], len(centres))
        return cls(x, centres, [rows[:MAX_READ_ROWS] for rows in members])

    def nearest(self, queries: np.ndarray, near_cells: np.ndarray, count: int) -> np.ndarray:
        """The `count` nearest rows in each query's cells, nearest first.

        The cells around an outlier may be nearly empty. It then looks into more of them.
        """
        found = self._search_in_parts(queries, near_cells, count)
        while (is_short := found[:, -1] < 0).any() and near_cells.shape[1] < len(self.centres):
            near_cells = exactly_nearest(queries[is_short], self.centres, 4 * near_cells.shape[1])
            found[is_short] = self._search_in_parts(queries[is_short], near_cells, count)
        return found

    def _search_in_parts(
        self, queries: np.ndarray, near_cells: np.ndarray, count: int
    ) -> np.ndarray:
        found = np.empty((len(queries), count), np.int32)

        def search(rows: np.ndarray) -> None:
            found[rows] = self._search(queries[rows], near_cells[rows], count)

        by_cell = np.argsort(near_cells[:, 0], kind="stable")
        # An even number of parts, whatever the threads, so that they do not change the rounding.
        parts = np.array_split(by_cell, 2 * math.ceil(len(queries) / QUERIES_AT_ONCE / 2))
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(torch.get_num_threads()) as pool:
            list(pool.map(search, filter(len, parts)))
        return found

    def _search(self, queries: np.ndarray, near_cells: np.ndarray, count: int) -> np.ndarray:
        import faiss

        faiss.omp_set_num_threads(1)  # It holds only for this thread.
        nearest = faiss.ResultHeap(len(queries), count)
        # A query's nearest cell comes first, so that few rows of the others enter its heap.
        for cells in np.split(near_cells, [1], axis=1):
            askers = _rows_by_cell(cells, len(self.centres))
            for centre, rows, asking in zip(self.centres, self.members, askers, strict=True):
                if not len(rows) or not len(asking):
                    continue
                cell, step = _Cell(self.x[rows], centre), max(1, DISTANCES_AT_ONCE // len(rows))
                for start in range(0, len(asking), step):
                    some = asking[start : start + step]
                    nearest.add_result_subset(some, cell.squared_distances(queries[some]), rows)
        nearest.finalize()
        return nearest.I


class _Cell:
    """The squared distance from q to r is the product of (q, |q|², 1) and (-2r, 1, |r|²)."""

    def __init__(self, rows: np.ndarray, centre: np.ndarray) -> None:
        self._centre = centre  # Far from the origin, rounding would lose the distances.
        self._factors = self._extended(rows, norms_at=-1)
        self._factors[:, :-2] *= -2

    def squared_distances(self, queries: np.ndarray) -> np.ndarray:
        return self._extended(queries, norms_at=-2) @ self._factors.T

    def _extended(self, rows: np.ndarray, norms_at: int) -> np.ndarray:
        extended = np.empty((len(rows), rows.shape[1] + 2), np.float32)
        centred = np.subtract(rows, self._centre, out=extended[:, :-2])
        extended[:, -2:] = 1
        extended[:, norms_at] = np.einsum("ij,ij->i", centred, centred)
        return extended


def exactly_nearest(queries: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    import faiss  # Small data needs none of it.

    return faiss.knn(queries, centres, min(count, len(centres)))[1]


def _rows_by_cell(cells_of_rows: np.ndarray, count: int) -> list[np.ndarray]:
    # numpy sorts the shortest integers by radix.
    flat = cells_of_rows.ravel().astype(np.min_scalar_type(count))
    rows = np.argsort(flat, kind="stable") // max(1, cells_of_rows.shape[1])
    return np.split(rows, np.bincount(flat, minlength=count).cumsum()[:-1])
