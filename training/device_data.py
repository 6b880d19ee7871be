"""A data set as tensors, on the GPU when it fits there."""

import copy
import warnings
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from training.data.dataset import Dataset

# Networks, and other trials on the same card, need the rest.
SHARE_OF_FREE_GPU_MEMORY = 0.25


class DeviceData:
    """Gives float batches on `device`. A warm worker keeps one of these between trials."""

    def __init__(self, dataset: Dataset, device: torch.device) -> None:
        self.dataset = dataset
        self.device = device
        self._rescale: nn.Module = nn.Identity()
        self._x = _view_as_tensor(dataset.x)
        if device.type == "cuda":
            free, _ = torch.cuda.mem_get_info(device)
            if dataset.x.nbytes < SHARE_OF_FREE_GPU_MEMORY * free:
                self._x = self._x.to(device)

    def __len__(self) -> int:
        return len(self._x)

    def samples(self, rows: Tensor) -> Tensor:
        return self._rescale(as_float(self._x[rows.to(self._x.device)].to(self.device)))

    def rescaled(self, layer: nn.Module | None) -> "DeviceData":
        """The same samples, which pass through `layer` batch by batch and so are not copied."""
        if layer is None:
            return self
        seen = copy.copy(self)
        seen._rescale = copy.deepcopy(layer).to(self.device)
        seen.validation = self.validation and self.validation.rescaled(layer)
        return seen

    @cached_property
    def labels(self) -> Tensor:
        return torch.tensor(self.dataset.labels, dtype=torch.int64, device=self.device)

    @cached_property
    def validation(self) -> "DeviceData | None":
        held_out = self.dataset.validation
        return None if held_out is None else DeviceData(held_out, self.device)

    @cached_property
    def neighbours(self) -> Tensor:
        if self.dataset.neighbours is None:
            raise ValueError("The data set was prepared without a neighbour graph.")
        return _view_as_tensor(self.dataset.neighbours).to(self.device)


def as_float(samples: Tensor) -> Tensor:
    return samples / 255 if samples.dtype == torch.uint8 else samples.float()


def _view_as_tensor(array: np.ndarray) -> Tensor:
    # Shared memory is read-only. It is never written here, and a copy would double its size.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(array)
