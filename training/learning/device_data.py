"""A data set as tensors, on the GPU when it fits there."""

import copy
import warnings
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from training.core.dataset import Dataset
from training.core.disk_array import Samples
from training.networks.inference import as_float

# Of what is free, or of the trial's part of a shared card. The networks need the rest.
DATA_SHARE_OF_GPU_MEMORY = 0.25
ROWS_PER_COPY = 4096


class DeviceData:
    """Gives float batches on `device`. A warm worker keeps one of these between trials."""

    def __init__(self, dataset: Dataset, device: torch.device, card_share: float = 1.0) -> None:
        """`card_share` is the fraction of a GPU that the trial was given."""
        self.dataset = dataset
        self.device = device
        self._card_share = card_share
        self._rescale: nn.Module = nn.Identity()
        self._resident = _resident(dataset.x, device, card_share)
        self._read_ahead: tuple[Tensor, Tensor] | None = None
        self._on_device: dict[str, Tensor] = {}
        """Shared with the copies that are made of this for a trial or a batch."""

    def __len__(self) -> int:
        return len(self.dataset)

    @property
    def is_resident(self) -> bool:
        return self._resident is not None

    def samples(self, rows: Tensor) -> Tensor:
        if self._resident is not None:
            stored = self._resident.index_select(0, rows.to(self.device))
        elif self._read_ahead and rows is self._read_ahead[0]:
            stored = self._read_ahead[1]
        else:
            stored = self.read(rows).to(self.device, non_blocking=True)
        return self._rescale(as_float(stored))

    def read(self, rows: Tensor) -> Tensor:
        """Fetch rows from the disk or the host's memory, where a GPU can copy them by itself."""
        stored = torch.from_numpy(self.dataset.x[rows.cpu().numpy()])
        if self.device.type != "cuda":
            return stored
        with torch.cuda.device(self.device):  # A new thread starts out on the first card.
            return stored.pin_memory()

    def having_read(self, rows: Tensor, stored: Tensor) -> "DeviceData":
        """A copy that serves this `rows` tensor from the prefetched `stored`."""
        seen = copy.copy(self)
        seen._read_ahead = (rows, stored.to(self.device, non_blocking=True))
        return seen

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
        if self.dataset.targets is not None:
            return torch.tensor(self.dataset.targets, device=self.device)
        return torch.tensor(self.dataset.labels, dtype=torch.int64, device=self.device)

    @cached_property
    def validation(self) -> "DeviceData | None":
        held_out = self.dataset.validation
        return None if held_out is None else DeviceData(held_out, self.device, self._card_share)

    @property
    def neighbours(self) -> Tensor:
        if self.dataset.neighbours is None:
            raise ValueError("The data set was prepared without a neighbour graph.")
        if "neighbours" not in self._on_device:
            self._on_device["neighbours"] = _view_as_tensor(self.dataset.neighbours).to(self.device)
        return self._on_device["neighbours"]


def _resident(x: Samples, device: torch.device, card_share: float) -> Tensor | None:
    if device.type != "cuda":
        return _view_as_tensor(x) if isinstance(x, np.ndarray) else None
    free, total = torch.cuda.mem_get_info(device)
    if x.nbytes >= DATA_SHARE_OF_GPU_MEMORY * min(free, card_share * total):
        return None
    resident = torch.empty(x.shape, dtype=_view_as_tensor(x[:1]).dtype, device=device)
    for start in range(0, len(x), ROWS_PER_COPY):
        rows = slice(start, start + ROWS_PER_COPY)
        resident[rows] = _view_as_tensor(x[rows])
    return resident


def _view_as_tensor(array: np.ndarray) -> Tensor:
    # Shared memory is read-only. It is never written here, and a copy would double its size.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(array)
