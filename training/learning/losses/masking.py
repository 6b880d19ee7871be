"""Reductions over some of the entries of each row."""

import torch
from torch import Tensor


def logsumexp_where(values: Tensor, chosen: Tensor) -> Tensor:
    """A row with nothing chosen gives the lowest number. With −∞ its gradient would be NaN."""
    return values.masked_fill(~chosen, torch.finfo(values.dtype).min).logsumexp(dim=-1)


def sum_where(values: Tensor, chosen: Tensor) -> Tensor:
    return torch.where(chosen, values, 0).sum(dim=-1)


def mean_where(values: Tensor, chosen: Tensor) -> Tensor:
    """The mean of all chosen entries, or 0 if there are none."""
    return torch.where(chosen, values, 0).sum() / chosen.sum().clamp_min(1)


def off_diagonal(size: int, like: Tensor) -> Tensor:
    return ~torch.eye(size, dtype=torch.bool, device=like.device)
