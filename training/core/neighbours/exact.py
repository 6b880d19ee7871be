"""Nearest-neighbour graphs: for each sample, the indices of its nearest others, nearest first."""

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from training.core.dataset import USUAL_NEIGHBOURS

MAX_NEIGHBOURS = 30
RANK_OFFSET = 5
FUSED_ROWS = 20_000


def nearest_neighbours(x: np.ndarray) -> np.ndarray:
    """Exact. It takes linear memory and quadratic time."""
    flat = x.reshape(len(x), -1).astype(np.float32, copy=False)
    search = NearestNeighbors(n_neighbors=min(MAX_NEIGHBOURS, len(x) - 1), algorithm="brute")
    return search.fit(flat).kneighbors(return_distance=False).astype(np.int32)


def adjacency(graph: np.ndarray, columns: int | None = None) -> sparse.csr_array:
    rows, reach = graph.shape
    entries = (np.ones(graph.size, np.float32), graph.flatten(), np.arange(rows + 1) * reach)
    return sparse.csr_array(entries, shape=(rows, columns or rows))


def fused(graphs: list[np.ndarray]) -> np.ndarray:
    """One graph from several, by reciprocal rank fusion.

    Under a scaling that does not suit the data, a few samples are everyone's neighbours. So a graph
    counts by the share of its edges that go both ways.
    """
    weights = [_mutual_share(graph) ** 2 for graph in graphs]
    result = np.empty_like(graphs[0])
    for start in range(0, len(result), FUSED_ROWS):
        rows = slice(start, start + FUSED_ROWS)
        result[rows] = _fused_rows([graph[rows] for graph in graphs], weights, len(result))
    return result


def _mutual_share(graph: np.ndarray) -> float:
    near = adjacency(graph[:, :USUAL_NEIGHBOURS])
    return near.multiply(near.T).sum() / near.sum()


def _fused_rows(parts: list[np.ndarray], weights: list[float], samples: int) -> np.ndarray:
    count, reach = parts[0].shape
    total = sparse.csr_array((count, samples), dtype=np.float32)
    for part, weight in zip(parts, weights, strict=True):
        ranked = adjacency(part, samples)
        ranked.data[:] = np.tile(weight / (RANK_OFFSET + np.arange(reach)), count)
        total += ranked
    rows = np.repeat(np.arange(count), np.diff(total.indptr))
    by_rank = total.indices[np.lexsort((-total.data, rows))]
    return by_rank[total.indptr[:-1, None] + np.arange(reach)]
