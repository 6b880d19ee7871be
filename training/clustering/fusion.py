"""A data set's neighbour graph, on which its trials are ranked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from training.clustering.embeddings import fit_components
from training.core.dataset import Dataset
from training.core.disk_array import Samples
from training.core.neighbours.approximate import MAX_EXACT_ROWS, approximate_neighbours
from training.core.neighbours.exact import MAX_NEIGHBOURS, fused, nearest_neighbours
from training.core.sampling import distinct_rows, sampled_rows
from training.data.prepare.collecting import stacked
from training.networks.hog import GradientHistograms
from training.networks.inference import forward_in_batches

GRADIENT_VOTES = 2
"""The HOG graph's weight, against 1 for all pixel graphs. Its neighbours are purer in class."""

INDEXED_COMPONENTS = 128
ROWS_FOR_COMPONENTS = 5000


def fused_graph(dataset: Dataset, layers: Sequence[nn.Module | None]) -> np.ndarray:
    """Fuse, by rank, the k-NN graphs of the input after each layer and of its HOG features."""
    graphs = [neighbour_graph(dataset.x, layer) for layer in layers]
    graph = fused(graphs) if graphs[1:] else graphs[0]
    if not dataset.kind.traits.has_hog:
        return graph
    by_edges = neighbour_graph(dataset.x, GradientHistograms(dataset.sample_shape))
    return fused([graph, *[by_edges] * GRADIENT_VOTES])


def fused_graph_of_distinct_rows(
    dataset: Dataset, layers: Sequence[nn.Module | None]
) -> np.ndarray:
    """Copies of a row would be only each other's neighbours. Here they share those of one copy."""
    if len(dataset) > MAX_EXACT_ROWS:
        return fused_graph(dataset, layers)
    rows, copies = distinct_rows(dataset.x[:])
    graph = fused_graph(replace(dataset, x=dataset.x[:][rows]), layers)
    return rows[graph[copies]].astype(np.int32)


def neighbour_graph(x: Samples, layer: nn.Module | None = None) -> np.ndarray:
    """Of the samples, or of what `layer` makes of them. For large data it is approximate."""
    if len(x) <= MAX_EXACT_ROWS and layer is None:
        return nearest_neighbours(x[:])
    flattened = nn.Sequential(layer or nn.Identity(), nn.Flatten())

    def parts_of(samples: Samples) -> Iterator[np.ndarray]:
        return forward_in_batches(flattened, samples, torch.device("cpu"))

    parts, width = parts_of(x), next(parts_of(x[:1])).shape[1]
    if len(x) > ROWS_FOR_COMPONENTS and width > INDEXED_COMPONENTS:
        fitted = np.concatenate(list(parts_of(x[sampled_rows(len(x), ROWS_FOR_COMPONENTS)])))
        components, reduce = fit_components(fitted, INDEXED_COMPONENTS, seed=0)
        parts, width = map(reduce, parts), components.shape[1]
    points = stacked(parts, np.empty((len(x), width), np.float32))
    if len(x) <= MAX_EXACT_ROWS:
        return nearest_neighbours(points)
    return approximate_neighbours(points, MAX_NEIGHBOURS)
