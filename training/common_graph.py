"""The one neighbour graph on which trials with different preprocessing are ranked."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from training.data.collecting import stacked
from training.data.dataset import DataKind, Dataset
from training.data.neighbours import fused, nearest_neighbours
from training.gradients import GradientHistograms
from training.inference import forward_in_batches

GRADIENT_VOTES = 2
"""Against one for all graphs of the pixels. Neighbours by edges share their class more often."""


def common_graph(dataset: Dataset, rescalings: Sequence[nn.Module]) -> np.ndarray:
    """The neighbours on which the sound ways to measure this data agree most."""
    x = dataset.x
    graph = nearest_neighbours(x)
    if rescalings:
        graph = fused([graph, *(_neighbours_after(layer, x, x.shape) for layer in rescalings)])
    if dataset.kind is not DataKind.SMALL_GREY_IMAGES:
        return graph
    histograms = GradientHistograms(dataset.sample_shape)
    by_edges = _neighbours_after(histograms, x, (len(x), histograms.width))
    return fused([graph, *[by_edges] * GRADIENT_VOTES])


def _neighbours_after(layer: nn.Module, x: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    passed = forward_in_batches(layer, x, torch.device("cpu"))
    return nearest_neighbours(stacked(passed, np.empty(shape, np.float32)))
