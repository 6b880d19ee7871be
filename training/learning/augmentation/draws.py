"""Random numbers, one set per sample."""

import torch
from torch import Tensor

from training.learning.distributed import Shard


class Draws:
    """Draws for the whole global batch and keeps this worker's rows.

    A sample's view therefore does not depend on how many workers share the batch.
    """

    def __init__(self, seed: int, share: Shard) -> None:
        self._share = share
        self._generator = torch.Generator(share.group.device).manual_seed(seed)

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        values = torch.rand(
            self._share.total, *shape, generator=self._generator, device=self._share.group.device
        )
        own = values[self._share.rows]
        scaled = own if high - low == 1 else (high - low) * own
        return low + scaled if low else scaled

    def around(self, centre: float, spread: float) -> Tensor:
        return self.uniform(centre - spread, centre + spread)

    def chance(self, probability: float) -> Tensor:
        return self.uniform(0, 1) < probability

    def integer(self, below: int) -> Tensor:
        return self.uniform(0, below).long().clamp_(max=below - 1)
