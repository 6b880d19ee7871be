"""The nearest-neighbour graph of the input."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

MAX_NEIGHBOURS = 30


def nearest_neighbours(x: np.ndarray) -> np.ndarray:
    """Return the indices of each sample's nearest others, nearest first, in linear memory."""
    flat = x.reshape(len(x), -1).astype(np.float32, copy=False)
    search = NearestNeighbors(n_neighbors=min(MAX_NEIGHBOURS, len(x) - 1), algorithm="brute")
    return search.fit(flat).kneighbors(return_distance=False).astype(np.int32)
