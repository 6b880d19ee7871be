"""ACT's baselines, as its authors run them: means over all pairs of (views, samples, width)."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from training.learning.losses.act import residuals, standardise, view_pairs
from training.learning.losses.masking import logsumexp_where, off_diagonal
from training.learning.losses.precision import full_precision


@full_precision
def barlow_twins_loss(views: Tensor, weight: float = 1e-3) -> Tensor:
    """Zbontar et al., 2021. `weight` is that of the correlations between different features."""
    squares = residuals(*view_pairs(standardise(views))).square().mean(dim=0)
    own = squares.diagonal().sum()  # The gradient of `trace` would make the host wait.
    return own + weight * (squares.sum() - own)


@full_precision
def haochen_loss(views: Tensor, weight: float = 1.0) -> Tensor:
    """HaoChen et al., 2022. `weight` is that of the second moments' distance from the identity."""
    first, second = view_pairs(views)
    both = torch.cat([first, second], dim=1)
    penalty = residuals(both, both).square().sum(dim=(1, 2)).mean()
    return (first - second).square().sum(dim=-1).mean() + weight * penalty


@full_precision
def simclr_loss(views: Tensor, temperature: float = 0.5) -> Tensor:
    """Chen et al., 2020. Each row must pick its partner among all other rows of the pair."""
    first, second = view_pairs(normalize(views, dim=-1))
    rows = torch.cat([first, second], dim=1)
    rivals = logsumexp_where(rows @ rows.mT / temperature, off_diagonal(rows.shape[1], rows))
    return rivals.mean() - (first * second).sum(dim=-1).mean() / temperature
