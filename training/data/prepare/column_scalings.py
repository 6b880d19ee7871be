"""The values of `preprocessing` that map each feature by itself, and clip its stray values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.stats import rankdata
from torch import Tensor, nn

from training.data.prepare.scaling import WIDEST_SPAN

COLUMN_SCALINGS = ("robust", "range", "raw", "numbers", "rank")
TRIMMED_SHARE = 0.01
RANK_SEGMENTS = 16
CATEGORY_GAP = {"robust": 1.0, "numbers": 0.25}
"""How far apart a feature with two values puts them, in standard deviations of the others."""


class ColumnScale(nn.Module):
    """A piecewise linear function of each feature, which is flat beyond its outer knots."""

    knots: Tensor
    slopes: Tensor
    centre: Tensor

    def __init__(self, name: str, sample_shape: tuple[int, ...]) -> None:
        super().__init__()
        self.name = name
        width, segments = math.prod(sample_shape), RANK_SEGMENTS if name == "rank" else 1
        self.register_buffer("knots", torch.zeros(segments + 1, width))
        self.register_buffer("slopes", torch.zeros(segments, width))
        self.register_buffer("centre", torch.zeros(width))

    def forward(self, samples: Tensor) -> Tensor:
        x, mapped = samples.flatten(1), -self.centre
        for low, high, slope in zip(self.knots[:-1], self.knots[1:], self.slopes, strict=True):
            mapped = mapped + slope * (x.maximum(low).minimum(high) - low)
        return mapped.reshape(samples.shape)


@dataclass(frozen=True)
class Columns:
    """A sample of each feature's values, in rising order."""

    ordered: np.ndarray

    @cached_property
    def fences(self) -> np.ndarray:
        """The middle 98% of the values, widened by their span on each side."""
        trimmed = min(math.ceil(TRIMMED_SHARE * len(self.ordered)), (len(self.ordered) - 1) // 2)
        low, high = self.ordered[[trimmed, -1 - trimmed]]
        return np.where(high > low, [2 * low - high, 2 * high - low], self.ordered[[0, -1]])

    @cached_property
    def usual(self) -> np.ma.MaskedArray:
        low, high = self.fences
        return np.ma.masked_where((self.ordered < low) | (self.ordered > high), self.ordered)

    @cached_property
    def span(self) -> np.ndarray:
        return self.usual.ptp(axis=0).filled(0)

    @cached_property
    def is_two_valued(self) -> np.ndarray:
        """As a yes/no column is, and each feature of a category."""
        return (np.diff(self.ordered, axis=0) > 0).sum(axis=0) == 1

    def linear(self, name: str, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Knots and slopes. `unit` is what 1 stands for in each feature's own unit."""
        if name == "raw":
            return self.fences, unit[None]
        spread = self.span
        if name != "range":
            spread = np.maximum(self.usual.std(axis=0).filled(0), self.span / WIDEST_SPAN)
            spread = np.where(self.is_two_valued, self.span / CATEGORY_GAP[name], spread)
        return self.fences, _ratio(np.ones_like(spread), spread)[None]

    def ranks(self) -> tuple[np.ndarray, np.ndarray]:
        """Knots and slopes that follow the empirical distribution function."""
        at = np.linspace(0, len(self.ordered) - 1, RANK_SEGMENTS + 1).round().astype(int)
        knots, ranks = self.ordered[at], rankdata(self.ordered, axis=0)[at]
        return knots, _ratio(np.diff(ranks, axis=0), np.diff(knots, axis=0))


def fit_column_scale(
    layer: ColumnScale, columns: Columns, unit: np.ndarray, fixed: Sequence[int]
) -> None:
    """The `fixed` features are only multiplied, by what the others are on average."""
    knots, slopes = columns.ranks() if layer.name == "rank" else columns.linear(layer.name, unit)
    layer.knots, layer.slopes = torch.tensor(knots).float(), torch.tensor(slopes).float()
    if fixed := list(fixed):
        x = torch.tensor(columns.ordered)
        before, after = (np.delete(each.var(dim=0).numpy(), fixed).sum() for each in (x, layer(x)))
        layer.slopes[:, fixed] = float(np.sqrt(after / before)) if before else 1.0


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(above.shape), where=below > 0)
