"""BatchNorm in a fused pass: one call, in which all trials' channels lie side by side.

vmap's own rule applies the weights apart, which takes more operations and fails in mixed precision.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def fuse_batch_norm(network: nn.Module) -> None:
    """Afterwards the network runs only under vmap."""
    for layer in network.modules():
        is_usual = type(layer) in (nn.BatchNorm1d, nn.BatchNorm2d)
        if is_usual and layer.track_running_stats and layer.momentum is not None:
            layer.__class__ = _FusedBatchNorm


class _FusedBatchNorm(nn.BatchNorm1d):
    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            assert self.num_batches_tracked is not None
            self.num_batches_tracked.add_(1)
        tensors = (self.running_mean, self.running_var, self.weight, self.bias)
        return _SideBySide.apply(x, *tensors, (self.training, self.momentum, self.eps))


class _SideBySide(torch.autograd.Function):
    """Only a rule for vmap. Autograd records the operations within it."""

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        """The rule keeps nothing of its own."""

    @staticmethod
    def vmap(info: Any, in_dims: Any, x: Tensor, *rest: Any) -> tuple[Tensor, int]:
        *stacks, options = rest
        flat: Any = [None if stack is None else stack.view(-1) for stack in stacks]
        normalised = functional.batch_norm(x.movedim(in_dims[0], 1).flatten(1, 2), *flat, *options)
        return normalised.unflatten(1, (info.batch_size, -1)), 1
