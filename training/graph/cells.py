"""Rows grouped in cells, and the exact search of some of the cells for each query.

Faiss compares a query with one row at a time. Here a cell meets all its queries in a matrix
product, which is several times as fast.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from threadpoolctl import threadpool_limits

DISTANCES_AT_ONCE = 2**18
"""So many stay in the processor's cache."""

MAX_THREADS = 8
"""The queries are divided among them, so with more the products would be too small."""


@dataclass(frozen=True)
class Cells:
    x: np.ndarray
    members: list[np.ndarray]
    """The rows of each cell."""

    @classmethod
    def of(cls, x: np.ndarray, cell_of_row: np.ndarray, count: int, max_rows: int) -> "Cells":
        return cls(x, [rows[:max_rows] for rows in _rows_by_cell(cell_of_row[:, None], count)])

    def nearest(self, queries: np.ndarray, near_cells: np.ndarray, count: int) -> np.ndarray:
        """The `count` nearest rows in each query's cells, nearest first. -1 stands for none."""
        threads = min(torch.get_num_threads(), MAX_THREADS, len(queries))
        parts = (np.array_split(each, threads) for each in (queries, near_cells))
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
            return np.concatenate(list(pool.map(self._search, *parts, [count] * threads)))

    def _search(self, queries: np.ndarray, near_cells: np.ndarray, count: int) -> np.ndarray:
        import faiss  # Small data needs none of it.

        faiss.omp_set_num_threads(1)  # It holds only for this thread.
        nearest = faiss.ResultHeap(len(queries), count)
        # A query's nearest cell comes first, so that few rows of the others enter its heap.
        for cells in np.split(near_cells, [1], axis=1):
            asking_of_each = _rows_by_cell(cells, len(self.members))
            for rows, asking in zip(self.members, asking_of_each, strict=True):
                if not len(rows) or not len(asking):
                    continue
                cell, step = _Cell(self.x[rows]), DISTANCES_AT_ONCE // len(rows)
                for some in np.split(asking, range(step, len(asking), step)):
                    nearest.add_result_subset(some, cell.squared_distances(queries[some]), rows)
        nearest.finalize()
        return nearest.I.astype(np.int32)


class _Cell:
    """|q − r|² is the product of (q, |q|², 1) and (−2r, 1, |r|²)."""

    def __init__(self, rows: np.ndarray) -> None:
        self._centre = rows.mean(axis=0)  # Far from the origin, rounding would lose the distances.
        self._factors = self._extended(rows)
        self._factors[:, :-2] *= -2
        self._factors[:, [-2, -1]] = self._factors[:, [-1, -2]]

    def squared_distances(self, queries: np.ndarray) -> np.ndarray:
        return self._extended(queries) @ self._factors.T

    def _extended(self, rows: np.ndarray) -> np.ndarray:
        extended = np.empty((len(rows), rows.shape[1] + 2), np.float32)
        centred = np.subtract(rows, self._centre, out=extended[:, :-2])
        extended[:, -2], extended[:, -1] = np.einsum("ij,ij->i", centred, centred), 1
        return extended


def _rows_by_cell(cells_of_rows: np.ndarray, count: int) -> list[np.ndarray]:
    # numpy sorts the shortest integers by radix.
    flat = cells_of_rows.ravel().astype(np.min_scalar_type(count))
    rows = np.argsort(flat, kind="stable") // max(1, cells_of_rows.shape[1])
    return np.split(rows, np.bincount(flat, minlength=count).cumsum()[:-1])
