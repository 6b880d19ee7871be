"""How rows are split between the workers of a trial. With one worker nothing is exchanged."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn


@dataclass(frozen=True)
class WorkerGroup:
    """This process's rank among the data-parallel workers of one trial, and their collectives."""

    rank: int = 0
    size: int = 1
    device: torch.device = torch.device("cpu")  # noqa: RUF009 (immutable)

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share_of(self, total: int) -> "Shard":
        return Shard(self, total)

    def sum(self, values: Tensor) -> Tensor:
        if self.size > 1:
            dist.all_reduce(values)
        return values

    def leader_says(self, answer: bool) -> bool:
        """Return the leader's answer everywhere. Clocks differ, and all must take one branch."""
        if self.size == 1:
            return answer
        flag = torch.tensor(int(answer), device=self.device)
        dist.broadcast(flag, src=0)
        return bool(flag)

    def copy_leader_buffers(self, module: nn.Module) -> None:
        """Make BatchNorm statistics equal, so that a prediction does not depend on its worker."""
        if self.size > 1:
            for buffer in module.buffers():
                dist.broadcast(buffer, src=0)


@dataclass(frozen=True)
class Shard:
    """This worker's consecutive part of `total` rows. Parts differ by at most one row."""

    group: WorkerGroup
    total: int

    def _start(self, rank: int) -> int:
        return rank * self.total // self.group.size

    @property
    def rows(self) -> slice:
        return slice(self._start(self.group.rank), self._start(self.group.rank + 1))

    @property
    def weight(self) -> float:
        """The factor that makes the workers' average of local means the mean over all rows."""
        return (self.rows.stop - self.rows.start) * self.group.size / self.total

    def gather(self, local: Tensor) -> Tensor:
        """Return all `total` rows, without gradient."""
        if self.group.size == 1:
            return local.detach()
        sizes = [self._start(rank + 1) - self._start(rank) for rank in range(self.group.size)]
        padded = local.new_zeros(max(sizes), *local.shape[1:])
        padded[: len(local)] = local.detach()
        parts = [torch.empty_like(padded) for _ in sizes]
        dist.all_gather(parts, padded)
        return torch.cat([part[:size] for part, size in zip(parts, sizes, strict=True)])

    def gather_with_gradient(self, local: Tensor) -> Tensor:
        """Return all `total` rows, for a loss that every worker computes on the whole batch."""
        return local if self.group.size == 1 else _Gather.apply(local, self)


class _Gather(torch.autograd.Function):
    """The backward pass sums over the workers, which makes up for DDP's averaging."""

    @staticmethod
    def forward(context: Any, local: Tensor, share: Shard) -> Tensor:
        context.share = share
        return share.gather(local)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        own = gradient.clone(memory_format=torch.contiguous_format)
        return context.share.group.sum(own)[context.share.rows], None


def synchronise_batch_norm(module: nn.Module) -> None:
    """Make BatchNorm use the global batch. It works on GPUs only."""
    if any(type(layer).__module__.startswith("timm.") for layer in module.modules()):
        from timm.layers import convert_sync_batchnorm

        convert_sync_batchnorm(module)  # torch's own would drop the activation in timm's layers.
    else:
        nn.SyncBatchNorm.convert_sync_batchnorm(module)
