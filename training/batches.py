"""Where the training loop gets its batches."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from training.augmentation import Augmentation
from training.augmentation.draws import Draws
from training.device_data import DeviceData
from training.distributed import Share, Team
from training.seeds import derive_seed


@dataclass(frozen=True)
class Batch:
    """This worker's share of one global batch."""

    views: list[Tensor]
    share: Share
    labels: Tensor | None = None
    """Class numbers from 0. Only a method that classifies gets them."""


class BatchSource(Protocol):
    """Batches as a function of the step alone, so that a restored trial sees the same ones."""

    steps_per_epoch: int

    def batch(self, step: int) -> Batch: ...


class ResidentBatches:
    """Shuffled, augmented batches from data held in memory. A short last batch is dropped."""

    def __init__(
        self,
        data: DeviceData,
        augment: Augmentation,
        *,
        views: int,
        batch_size: int,
        seed: int,
        team: Team,
        with_labels: bool = False,
    ) -> None:
        self._data = data
        self._augment = augment
        self._views = views
        self._seed = seed
        self._share = team.share_of(batch_size)
        self._orders: dict[int, Tensor] = {}
        self._with_labels = with_labels
        labelled = data.dataset.labelled_rows
        self._rows = torch.from_numpy(labelled) if with_labels else torch.arange(len(data))
        self.steps_per_epoch = len(self._rows) // self._share.total

    def batch(self, step: int) -> Batch:
        epoch, position = divmod(step, self.steps_per_epoch)
        size = self._share.total
        rows = self._order(epoch)[position * size : (position + 1) * size][self._share.rows]
        draws = Draws(derive_seed(self._seed, "views", step), self._share)
        views = [self._augment(self._data, rows, view, draws) for view in range(self._views)]
        return Batch(views, self._share, self._data.labels[rows] if self._with_labels else None)

    def _order(self, epoch: int) -> Tensor:
        if epoch not in self._orders:
            generator = torch.Generator().manual_seed(derive_seed(self._seed, "order", epoch))
            order = self._rows[torch.randperm(len(self._rows), generator=generator)]
            self._orders = {epoch: order.to(self._data.device)}
        return self._orders[epoch]
