"""Histograms of oriented gradients: features of small grey images that need no training."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, normalize, pad

DIRECTIONS = 8
SHARPNESS = 4
"""An edge counts for a direction by this power of the cosine between them."""


class GradientHistograms(nn.Module):
    """Saved models are rebuilt from this, so what it computes may not change."""

    angles: Tensor

    def __init__(self, sample_shape: tuple[int, ...]) -> None:
        super().__init__()
        channels, *sides = sample_shape
        self.cell = [2 if side < 14 else max(4, side // 7) for side in sides]
        self.margin = [-side % cell for side, cell in zip(sides, self.cell, strict=True)]
        cells = math.prod(math.ceil(s / cell) for s, cell in zip(sides, self.cell, strict=True))
        self.width = channels * DIRECTIONS * cells
        angles = torch.arange(DIRECTIONS) * (2 * math.pi / DIRECTIONS)
        self.register_buffer("angles", angles.reshape(-1, 1, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        framed = pad(images, (1, 1 + self.margin[1], 1, 1 + self.margin[0]), mode="replicate")
        across = (framed[..., 1:-1, 2:] - framed[..., 1:-1, :-2]).unsqueeze(1)
        down = (framed[..., 2:, 1:-1] - framed[..., :-2, 1:-1]).unsqueeze(1)
        strength = (across.square() + down.square()).sqrt()
        along = (across * self.angles.cos() + down * self.angles.sin()).clamp_min(0)
        votes = along * (along / strength.clamp_min(1e-6)) ** (SHARPNESS - 1)
        return normalize(avg_pool2d(votes.flatten(1, 2), self.cell).sqrt().flatten(1), dim=1)
