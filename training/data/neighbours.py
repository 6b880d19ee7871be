"""Nearest-neighbour graphs: for each sample, the indices of its nearest others, nearest first."""

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from training.data.dataset import USUAL_NEIGHBOURS

MAX_NEIGHBOURS = 30
RANK_OFFSET = 5


def nearest_neighbours(x: np.ndarray) -> np.ndarray:
    """Takes linear memory."""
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
    samples, reach = graphs[0].shape
    total = sparse.csr_array((samples, samples), dtype=np.float32)
    for graph in graphs:
        near, ranked = adjacency(graph[:, :USUAL_NEIGHBOURS]), adjacency(graph)
        mutual = near.multiply(near.T).sum() / near.sum()
        ranked.data[:] = np.tile(mutual**2 / (RANK_OFFSET + np.arange(reach)), samples)
        total += ranked
    rows = np.repeat(np.arange(samples), np.diff(total.indptr))
    by_rank = total.indices[np.lexsort((-total.data, rows))]
    return by_rank[total.indptr[:-1, None] + np.arange(reach)].astype(np.int32)
