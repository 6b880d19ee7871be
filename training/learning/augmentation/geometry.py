"""Crops, flips and affine jitter: each is one resampling of the batch."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from training.learning.augmentation.draws import Draws

ROTATION = math.radians(10)
ZOOM = 0.1
SHEAR = 0.1
SHIFT = 0.07  # of the side


def affine_jitter(images: Tensor, strength: float, draws: Draws) -> Tensor:
    """Rotate, zoom, shear and shift slightly. No flip: it turns some characters into others."""
    angle = draws.around(0, ROTATION * strength)
    zoom_x, zoom_y = (draws.around(1, ZOOM * strength) for _ in range(2))
    shear = draws.around(0, SHEAR * strength)
    shift_x, shift_y = (draws.around(0, 2 * SHIFT * strength) for _ in range(2))
    cos, sin = angle.cos(), angle.sin()
    return _resample(
        images,
        [zoom_x * cos, zoom_x * (shear - sin), shift_x, zoom_y * sin, zoom_y * cos, shift_y],
    )


def crop_and_flip(images: Tensor, least_area: float, flips: bool, draws: Draws) -> Tensor:
    """Stretch a random rectangle over the whole image, and mirror half of the samples."""
    area = draws.uniform(least_area, 1)
    aspect = draws.around(0, math.log(4 / 3) if least_area < 1 else 0).exp()
    width = (area * aspect).sqrt().clamp_(max=1)
    height = (area / aspect).sqrt().clamp_(max=1)
    centre_x = draws.around(0, 1) * (1 - width)
    centre_y = draws.around(0, 1) * (1 - height)
    signed_width = torch.where(draws.chance(0.5 * flips), -width, width)
    zero = torch.zeros_like(width)
    return _resample(images, [signed_width, zero, centre_x, zero, height, centre_y])


def _resample(images: Tensor, matrix_entries: list[Tensor]) -> Tensor:
    per_x, per_y, shift = torch.stack(matrix_entries, dim=1).view(-1, 2, 3).unbind(dim=2)
    y, x = ((torch.arange(n, device=images.device) * 2 + 1) / n - 1 for n in images.shape[2:])
    # As `affine_grid`, whose many thin matrix products take longer than the resampling itself.
    of_rows = (y * per_y[..., None] + shift[..., None])[..., None]
    grid = (of_rows + (x * per_x[..., None])[:, :, None]).permute(0, 2, 3, 1)
    # Repeating the border suits light and dark backgrounds alike.
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
