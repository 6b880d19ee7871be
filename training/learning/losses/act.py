"""ACT's loss (Duan et al., arXiv 2408.08533). Inputs are (views, samples, width)."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize

from training.learning.losses.precision import full_precision

Scale = Literal["standardize", "sphere", "unit"]
GSource = Literal["same", "prev_pair", "prev_step"]

MIN_DEVIATION = 1e-6
RETRY_SHRINKAGE = 1e-4


class ACTTerms(NamedTuple):
    loss: Tensor
    align: Tensor
    regulariser: Tensor
    residual: Tensor
    """The mean over pairs of Δ, without gradient: the next step's G under `prev_step`."""

    squared_residual: Tensor
    g_cosine: Tensor
    whitening_failures: Tensor


def view_pairs(views: Tensor) -> tuple[Tensor, Tensor]:
    """Stack the first and the second views of the pairs (1, 2), (1, 3), …, (V − 1, V)."""
    first, second = torch.triu_indices(len(views), len(views), 1, device=views.device)
    return views[first], views[second]


def standardise(views: Tensor) -> Tensor:
    deviation = views.var(dim=-2, keepdim=True).clamp_min(MIN_DEVIATION**2).sqrt()
    return (views - views.mean(dim=-2, keepdim=True)) / deviation


def residuals(first: Tensor, second: Tensor) -> Tensor:
    """How far the cross-moment matrix of each pair is from the identity."""
    samples, width = first.shape[-2:]
    return first.mT @ second / samples - _identity(width, first)


@full_precision
def whiten(views: Tensor, slice_size: int, shrinkage: float = 0.0) -> tuple[Tensor, Tensor]:
    """Whiten each run of `slice_size` rows. Also count the slices that needed more shrinkage."""
    samples, width = views.shape[-2:]
    if samples % slice_size or slice_size <= width:
        raise ValueError(
            f"slice_size is {slice_size}; it must divide the batch of {samples} and be above the "
            f"width of {width}."
        )
    slices = views.unflatten(-2, (-1, slice_size))
    centred = slices - slices.mean(dim=-2, keepdim=True)
    covariance, identity = centred.mT @ centred / (slice_size - 1), _identity(width, views)
    # Tried without gradient first, because a failed factor would put NaN in the backward pass.
    failed = torch.linalg.cholesky_ex(covariance.detach().lerp(identity, shrinkage)).info > 0
    shrinkages = torch.where(failed, max(shrinkage, RETRY_SHRINKAGE), shrinkage).to(views)
    factor, info = torch.linalg.cholesky_ex(covariance.lerp(identity, shrinkages[..., None, None]))
    whitened = torch.linalg.solve_triangular(factor.mT, centred, upper=True, left=False)
    return whitened.masked_fill(info[..., None, None] > 0, torch.nan).flatten(-3, -2), failed.sum()


@full_precision
def act_loss(
    views: Tensor,
    weight: float = 5e-3,
    *,
    slice_size: int | None = None,
    shrinkage: float = 0.0,
    scale: Scale = "standardize",
    g_source: GSource = "same",
    stored_g: Tensor | None = None,
    w_align: float = 1.0,
) -> ACTTerms:
    """Pull views together, and push their cross-moments towards the identity with `weight` λ.

    With a `slice_size`, consecutive runs of rows are whitened first, so shuffle the batch. Under
    `prev_step`, give the last step's `residual` as `stored_g`, and None in the first step.
    """
    failures = views.new_zeros(())
    if slice_size:
        views, failures = whiten(views, slice_size, shrinkage)
    aligned = normalize(views, dim=-1) * (views.shape[-1] ** 0.5 if scale == "sphere" else 1)
    first, second = view_pairs(aligned)
    align = (first - second).square().sum(dim=-1).mean()
    deltas = residuals(*view_pairs(standardise(aligned) if scale == "standardize" else aligned))
    fixed = deltas.detach()
    if g_source == "same":
        g = fixed
    elif g_source == "prev_pair":
        g = torch.cat([deltas[:1], fixed[:-1]])
    else:
        g = (fixed.mean(dim=0) if stored_g is None else stored_g).expand_as(fixed)
    regulariser = (deltas * g).sum(dim=(1, 2)).mean()
    return ACTTerms(
        loss=w_align * align + weight * regulariser,
        align=align,
        regulariser=regulariser,
        residual=fixed.mean(dim=0),
        squared_residual=fixed.square().sum(dim=(1, 2)).mean(),
        g_cosine=cosine_similarity(fixed.flatten(1), g.detach().flatten(1)).mean(),
        whitening_failures=failures,
    )


def _identity(width: int, like: Tensor) -> Tensor:
    return torch.eye(width, dtype=like.dtype, device=like.device)
