"""The features that LDA refines on: the input under some preprocessings, and HOG."""

from collections.abc import Callable, Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import nn

from training.clustering.fusion import GRADIENT_VOTES
from training.core.dataset import Dataset
from training.core.sampling import sampled_rows
from training.networks.hog import GradientHistograms
from training.networks.inference import outputs_for

ROWS_FOR_VARIANCE = 500


def fused_features(
    dataset: Dataset, device: torch.device, scalings: Sequence[str]
) -> Callable[[np.ndarray], np.ndarray]:
    """Return what gives the features of the samples at some positions.

    Each block's variance is in proportion to its weight in the graph.
    """
    layers = [deepcopy(dataset.rescalings.get(name, nn.Identity())) for name in scalings]
    weights = [1] * len(layers)
    if dataset.kind.traits.has_hog:
        layers.append(GradientHistograms(dataset.sample_shape))
        weights.append(GRADIENT_VOTES * sum(weights))

    def measured(layer: nn.Module, rows: np.ndarray) -> np.ndarray:
        return outputs_for(layer.to(device), dataset.x, rows, device).reshape(len(rows), -1)

    sample = sampled_rows(len(dataset), ROWS_FOR_VARIANCE)
    variances = np.array([measured(layer, sample).var(axis=0).sum() for layer in layers])
    factors = np.sqrt(weights / variances.clip(min=1e-12)).tolist()
    return lambda rows: np.hstack(
        [factor * measured(layer, rows) for layer, factor in zip(layers, factors, strict=True)]
    )
