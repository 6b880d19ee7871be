"""Passes an array through a network that is not being trained."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from training.core.disk_array import Samples
from training.networks.pretrained import Backbone

MAX_CHUNK_ROWS = 1024
MAX_CHUNK_VALUES = 2**22


def as_float(samples: Tensor) -> Tensor:
    return samples / 255 if samples.dtype == torch.uint8 else samples.float()


def chunk_rows(network: nn.Module, sample_shape: tuple[int, ...]) -> int:
    """How many samples to pass through a network at once when no gradient is needed."""
    # A pretrained encoder enlarges small images.
    sides = [layer.spec.side for layer in network.modules() if isinstance(layer, Backbone)]
    values = max([math.prod(sample_shape), *(3 * side**2 for side in sides)])
    return max(1, min(MAX_CHUNK_ROWS, MAX_CHUNK_VALUES // values))


def forward_in_batches(
    network: nn.Module, x: Samples, device: torch.device
) -> Iterator[np.ndarray]:
    """Yield the outputs in float32. `network` must be on `device` already."""
    network.eval()
    rows = chunk_rows(network, x.shape[1:])
    for start in range(0, len(x), rows):
        samples = as_float(torch.tensor(x[start : start + rows], device=device))
        # TF32 convolutions would let a sample's result vary with its batch.
        with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            outputs = network(samples)
        yield outputs.cpu().numpy()


def outputs_for(
    network: nn.Module, x: Samples, rows: np.ndarray, device: torch.device
) -> np.ndarray:
    """The outputs for some rows, whose samples are never all held at once."""
    blocks = np.split(rows, range(MAX_CHUNK_ROWS, len(rows), MAX_CHUNK_ROWS))
    parts = (part for block in blocks for part in forward_in_batches(network, x[block], device))
    return np.concatenate(list(parts))
