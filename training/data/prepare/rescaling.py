"""The values of the `preprocessing` setting: other ways to weigh the features of prepared data."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from training.core.dataset import Dataset, is_wide
from training.core.neighbours.exact import nearest_neighbours
from training.core.sampling import distinct_rows, sampled_rows
from training.data.prepare.column_scalings import (
    COLUMN_SCALINGS,
    Columns,
    ColumnScale,
    fit_column_scale,
)
from training.data.prepare.scaling import Scaling
from training.networks.inference import as_float

MAX_RESCALING_ROWS = 5000
MAX_FITTED_VALUES = 10_000_000
ROUNDING = 1e-5
"""Undoing the standard scaling misses a zero by less than this share of a feature's mean."""

MAX_TABLE_WIDTH = 100
"""More features than this that share a unit are pixels, counts or an embedding."""

MIN_VIEW_WEIGHT = 0.05


class Rescale(nn.Module):
    """Maps prepared samples to samples of the same shape. Saved models are rebuilt from this."""

    gain: Tensor
    offset: Tensor
    weight: Tensor
    centre: Tensor
    factor: Tensor

    def __init__(
        self, name: str, sample_shape: tuple[int, ...], view_widths: tuple[int, ...]
    ) -> None:
        super().__init__()
        self.name = name
        self.widths = list(view_widths) or [math.prod(sample_shape)]
        for buffer in ("gain", "weight", "factor"):
            self.register_buffer(buffer, torch.ones(sum(self.widths)))
        for buffer in ("offset", "centre"):
            self.register_buffer(buffer, torch.zeros(sum(self.widths)))

    def forward(self, samples: Tensor) -> Tensor:
        x = _shifted(samples.flatten(1), self.gain, self.offset)
        if self.name == "root":
            x = x.clamp_min(0).sqrt()
        elif self.name == "tfidf":
            x = x.clamp_min(0).log1p() * self.weight
        elif self.name == "depth":
            views = x.clamp_min(0).split(self.widths, dim=1)
            x = (torch.cat([normalize(view, p=1) for view in views], dim=1) * self.weight).log1p()
        if self.name not in ("weighted", "depth"):
            x = torch.cat([normalize(view, dim=1) for view in x.split(self.widths, dim=1)], dim=1)
        return ((x - self.centre) * self.factor).reshape(samples.shape)


Rescaling = Rescale | ColumnScale


def unfitted(name: str, sample_shape: tuple[int, ...], view_widths: tuple[int, ...]) -> Rescaling:
    if name in COLUMN_SCALINGS:
        return ColumnScale(name, sample_shape)
    return Rescale(name, sample_shape, view_widths)


def _shifted(x: Tensor, gain: Tensor, offset: Tensor) -> Tensor:
    shifted = x * gain + offset
    return shifted * (shifted.abs() > ROUNDING * offset.abs())


@dataclass(frozen=True)
class _Sample:
    """Some of the training rows, as prepared and in the data's own units."""

    dataset: Dataset
    x: Tensor
    gain: Tensor
    offset: Tensor
    fixed: Sequence[int] = ()
    """The features that keep their prepared scale."""

    @classmethod
    def of(cls, dataset: Dataset, scaling: Scaling | None) -> "_Sample":
        count = min(MAX_RESCALING_ROWS, max(MAX_FITTED_VALUES // dataset.x[0].size, 200))
        x = as_float(torch.tensor(dataset.x[sampled_rows(len(dataset), count)])).flatten(1)
        if scaling is None:
            return cls(dataset, x, torch.ones(x.shape[1]), torch.zeros(x.shape[1]))
        gain, offset = 1 / torch.tensor(scaling.factor), torch.tensor(scaling.centre)
        return cls(dataset, x, gain, offset, scaling.fixed)

    @cached_property
    def raw(self) -> Tensor:
        return _shifted(self.x, self.gain, self.offset)

    @cached_property
    def columns(self) -> Columns:
        """Of the rows that differ, so that copies of one do not move the ranks and spreads."""
        x = self.x.numpy()
        return Columns(np.sort(x[distinct_rows(x)[0]], axis=0))

    def views(self, x: Tensor) -> tuple[Tensor, ...]:
        return x.split(list(self.dataset.view_widths) or [x.shape[1]], dim=1)


def fit_rescalings(dataset: Dataset, scaling: Scaling | None) -> Dataset:
    """Add those that this data can take, and say which of them suit it."""
    if dataset.kind.traits.needs_learned_features:
        return dataset
    sample = _Sample.of(dataset, scaling)
    of_rows, of_columns = dict(_possible(sample)), dict(_possible_for_columns(sample))
    layers = {name: _fitted(name, sample) for name in of_rows}
    return replace(
        dataset,
        rescalings=layers | {name: _fitted_to_columns(name, sample) for name in of_columns},
        suited_rescalings=tuple(name for name, suits in (of_columns | of_rows).items() if suits),
    )


def _possible_for_columns(sample: _Sample) -> Iterator[tuple[str, bool]]:
    """Yield each name, and whether it is worth trying."""
    views = sample.views(sample.raw)
    is_table = sample.x.shape[1] <= MAX_TABLE_WIDTH or not all(map(_has_one_unit, views))
    is_table = is_table and not sample.dataset.kind.traits.are_images
    yield "robust", True
    yield "rank", is_table
    yield "range", is_table
    yield "raw", is_table and len(views) == 1
    if 0 < sample.columns.is_two_valued.mean() < 1:
        yield "numbers", is_table


def _possible(sample: _Sample) -> Iterator[tuple[str, bool]]:
    """Yield each name, and whether distances under it can be expected to mean something."""
    raw = sample.raw
    views = sample.views(raw)
    wide = is_wide(raw.shape[1], sample.dataset.view_widths)
    keeps_units = wide and all(map(_has_one_unit, views))
    if all(view.shape[1] > 1 for view in views):
        yield "cosine", wide
        yield "unit", keeps_units
        if raw.min() >= 0:
            yield "root", keeps_units
        if raw.min() >= 0 and all(map(_is_mostly_zero, views)):
            yield "tfidf", keeps_units
        if raw.min() >= 0 and torch.allclose(raw, raw.round(), rtol=ROUNDING, atol=0.01):
            yield "depth", wide and all(_is_mostly_zero(view, 0.2) for view in views)
    if len(views) > 1:
        yield "weighted", True


def _is_mostly_zero(view: Tensor, share: float = 0.5) -> bool:
    return bool((view == 0).float().mean() > share)


def _has_one_unit(view: Tensor) -> bool:
    """As pixels, counts and embeddings have. In a table of measurements, a unit would decide."""
    spreads = view.std(dim=0)
    is_even = spreads.quantile(0.9) < 10 * spreads.quantile(0.1)
    is_sparse = (view == 0).float().mean() > 0.3
    is_dominated = spreads.square().max() > 0.25 * spreads.square().sum()
    return bool((is_even or is_sparse) and not is_dominated)


def _fitted(name: str, sample: _Sample) -> Rescale:
    layer = Rescale(name, sample.dataset.sample_shape, sample.dataset.view_widths)
    if name in ("cosine", "weighted"):
        layer.offset = -sample.x.mean(dim=0)
    else:
        layer.gain, layer.offset = sample.gain, sample.offset
    if name == "tfidf":
        layer.weight = 1 + ((1 + len(sample.x)) / (1 + (sample.raw > 0).sum(dim=0))).log()
    if name == "depth":
        totals = [view.sum(dim=1).median().clamp_min(1) for view in sample.views(sample.raw)]
        layer.weight = torch.stack(totals).repeat_interleave(torch.tensor(layer.widths))
    x = layer(sample.x)
    layer.centre = x.mean(dim=0)
    layer.factor = _view_factors(x, sample, _smoothness(sample) ** 2 if name == "weighted" else 1)
    return layer


def _fitted_to_columns(name: str, sample: _Sample) -> ColumnScale:
    layer = ColumnScale(name, sample.dataset.sample_shape)
    fit_column_scale(layer, sample.columns, sample.gain.numpy(), sample.fixed)
    layer.slopes = layer.slopes * _view_factors(layer(sample.x), sample)
    layer.centre = layer(sample.x).mean(dim=0)
    return layer


def _view_factors(x: Tensor, sample: _Sample, weights: Tensor | int = 1) -> Tensor:
    """For each feature, what gives its view a share of the variance that follows `weights`."""
    views = sample.views(x)
    variances = torch.stack([view.var(dim=0).sum() for view in views])
    shares = weights * torch.ones(len(views))
    if sample.fixed:  # A view of unrelated columns has been given less than its share.
        shares *= torch.stack([view.var(dim=0).sum() for view in sample.views(sample.x)])
    factors = (x.shape[1] * shares / shares.sum() / variances.clamp_min(1e-8)).sqrt()
    return factors.repeat_interleave(torch.tensor([view.shape[1] for view in views]))


def _smoothness(sample: _Sample) -> Tensor:
    """For each view, one less the ratio of its neighbours' distances to all distances."""
    graph = torch.from_numpy(nearest_neighbours(sample.x.numpy())).long()
    # The last of the usual ten: the nearest is near by chance too, even in a view of noise.
    gaps = sample.x - sample.x[graph[:, :10][:, -1]]
    near = torch.stack([view.square().mean(dim=0).sum() for view in sample.views(gaps)])
    usual = torch.stack([2 * view.var(dim=0).sum() for view in sample.views(sample.x)])
    return (1 - near / usual.clamp_min(1e-8)).clamp_min(MIN_VIEW_WEIGHT)
