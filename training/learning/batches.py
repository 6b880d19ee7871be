"""Where the training loop gets its batches."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor

from training.core.seeds import derive_seed
from training.learning.augmentation import Augmentation
from training.learning.augmentation.draws import Draws
from training.learning.device_data import DeviceData
from training.learning.distributed import Shard, WorkerGroup


@dataclass(frozen=True)
class Batch:
    """This worker's share of one global batch."""

    views: list[Tensor]
    share: Shard
    labels: Tensor | None = None
    """Class numbers from 0, or a structured task's targets. Only if the task trains on labels."""


class BatchSource(Protocol):
    """Batches as a function of the step alone, so that a restored trial sees the same ones."""

    steps_per_epoch: int

    def batch(self, step: int) -> Batch: ...


class ResidentBatches:
    """Shuffled, augmented batches from data held on the device. A short last batch is dropped."""

    def __init__(
        self,
        data: DeviceData,
        augment: Augmentation,
        *,
        views: int,
        batch_size: int,
        seed: int,
        group: WorkerGroup,
        with_labels: bool = False,
    ) -> None:
        self._data = data
        self._augment = augment
        self._views = views
        self._seed = seed
        self._share = group.share_of(batch_size)
        self._orders: dict[int, Tensor] = {}
        self._with_labels = with_labels
        labelled = data.dataset.labelled_rows
        self._rows = torch.from_numpy(labelled) if with_labels else torch.arange(len(data))
        self.steps_per_epoch = len(self._rows) // self._share.total

    def batch(self, step: int) -> Batch:
        return self._augmented(self._data, self._rows_at(step, self._data.device), step)

    def _augmented(self, data: DeviceData, rows: Tensor, step: int) -> Batch:
        draws = Draws(derive_seed(self._seed, "views", step), self._share)
        views = [self._augment(data, rows, view, draws) for view in range(self._views)]
        return Batch(views, self._share, self._data.labels[rows] if self._with_labels else None)

    def _rows_at(self, step: int, device: torch.device) -> Tensor:
        epoch, position = divmod(step, self.steps_per_epoch)
        if epoch not in self._orders:
            generator = torch.Generator().manual_seed(derive_seed(self._seed, "order", epoch))
            order = self._rows[torch.randperm(len(self._rows), generator=generator)]
            self._orders = {epoch: order.to(device)}
        size = self._share.total
        return self._orders[epoch][position * size : (position + 1) * size][self._share.rows]


class StreamedBatches(ResidentBatches):
    """The same batches, from data on disk or too large for the GPU.

    Each worker reads only its own rows, and a thread reads the next batch during a step.
    """

    _next: tuple[int, Tensor, Future[Tensor]] | None = None

    def batch(self, step: int) -> Batch:
        _, rows, reading = self._next if self._next and self._next[0] == step else self._begun(step)
        self._next = self._begun(step + 1) if (step + 1) % self.steps_per_epoch else None
        rows = rows.to(self._data.device, non_blocking=True)
        return self._augmented(self._data.having_read(rows, reading.result()), rows, step)

    def _begun(self, step: int) -> tuple[int, Tensor, Future[Tensor]]:
        rows = self._rows_at(step, torch.device("cpu"))
        return step, rows, self._reader.submit(self._data.read, rows)

    @cached_property
    def _reader(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(1)
