"""BYOL's loss and moving-average target (Grill et al., 2020; L1 in ConCURL)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from training.learning.losses.precision import full_precision


@full_precision
def byol_loss(predictions: Tensor, targets: Tensor) -> Tensor:
    """Predict each view's target from the other view. Both are (2, samples, width).

    The two directions are summed, so the loss lies between 0 and 8.
    """
    cosines = (normalize(predictions, dim=-1) * normalize(targets.detach().flip(0), dim=-1)).sum(-1)
    return (2 - 2 * cosines).mean(dim=1).sum()


def target_momentum(start: float, progress: float) -> float:
    """Rise from `start` to 1 along half a cosine, as `progress` goes from 0 to 1."""
    return 1 - (1 - start) * (1 + math.cos(math.pi * progress)) / 2


@torch.no_grad()
def follow(target: nn.Module, online: nn.Module, momentum: float) -> None:
    """Move the target's parameters towards the online ones. Its BatchNorm statistics stay."""
    torch._foreach_lerp_(list(target.parameters()), list(online.parameters()), 1 - momentum)
