"""All the sound ways to measure a data set, side by side. They are those of its common graph."""

from collections.abc import Callable
from copy import deepcopy

import numpy as np
import torch
from torch import nn

from training.common_graph import GRADIENT_VOTES
from training.data.dataset import DataKind, Dataset
from training.data.sampling import sampled_rows
from training.gradients import GradientHistograms
from training.inference import outputs_for

ROWS_FOR_VARIANCE = 500


def common_features(dataset: Dataset, device: torch.device) -> Callable[[np.ndarray], np.ndarray]:
    """Return what gives the features of the samples at some positions.

    Each way has a variance in proportion to its say in the graph.
    """
    layers: list[nn.Module] = [nn.Identity()]
    layers += [deepcopy(dataset.rescalings[name]) for name in dataset.sound_rescalings]
    says = [1] * len(layers)
    if dataset.kind is DataKind.SMALL_GREY_IMAGES:
        layers.append(GradientHistograms(dataset.sample_shape))
        says.append(GRADIENT_VOTES * sum(says))

    def measured(layer: nn.Module, rows: np.ndarray) -> np.ndarray:
        return outputs_for(layer.to(device), dataset.x, rows, device).reshape(len(rows), -1)

    sample = sampled_rows(len(dataset), ROWS_FOR_VARIANCE)
    variances = np.array([measured(layer, sample).var(axis=0).sum() for layer in layers])
    factors = np.sqrt(says / variances.clip(min=1e-12)).tolist()
    return lambda rows: np.hstack(
        [factor * measured(layer, rows) for layer, factor in zip(layers, factors, strict=True)]
    )
