"""All that happens to a sample before a trial sees it. It travels with the saved model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from training.core.dataset import DataKind
from training.data.embedding.views import EmbeddedView
from training.data.options import ReadOptions
from training.data.prepare.collecting import Layout
from training.data.prepare.rescaling import Rescaling
from training.data.prepare.scaling import Scaling
from training.data.schema import Schema
from training.data.source import Request
from training.data.tables.vectors import VectorLayout
from training.networks.pretrained import Backbone


class Standardise(nn.Module):
    """Applies a Scaling. A missing value becomes 0, which is the feature's mean."""

    kept: Tensor
    centre: Tensor
    factor: Tensor

    def __init__(self, scaling: Scaling) -> None:
        super().__init__()
        for name in ("kept", "centre", "factor"):
            self.register_buffer(name, torch.tensor(getattr(scaling, name)), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        scaled = (x.index_select(1, self.kept) - self.centre) * self.factor
        return torch.where(scaled.isfinite(), scaled, 0)


@dataclass(frozen=True)
class Preprocessing:
    options: ReadOptions
    layout: Layout
    frozen: Backbone | None = None
    scaling: Scaling | None = None
    """For vectors, be they the data's own or the frozen encoder's features."""

    schema: Schema = field(default_factory=Schema)
    rescale: Rescaling | None = None
    """In a saved model, the winner's `preprocessing`."""

    embedded: tuple[EmbeddedView, ...] = ()

    @property
    def sample_shape(self) -> tuple[int, ...]:
        """The shape of what comes out."""
        return (len(self.scaling.kept),) if self.scaling else self.layout.sample_shape

    @property
    def data_kind(self) -> DataKind:
        """Of what comes out."""
        if self.frozen or isinstance(self.layout, VectorLayout):
            return DataKind.VECTORS
        return self.layout.data_kind

    @property
    def view_widths(self) -> tuple[int, ...]:
        """Of what comes out, if there are several views."""
        if not isinstance(self.layout, VectorLayout) or len(self.layout.views) == 1:
            return ()
        assert self.scaling is not None
        ends = np.cumsum([view.width for view in self.layout.views])
        return tuple(np.diff(np.searchsorted(self.scaling.kept, ends), prepend=0).tolist())

    def request(self, options: ReadOptions, **purpose: Any) -> Request:
        """Ask for more data like the training data."""
        views = self.layout.views if isinstance(self.layout, VectorLayout) else []
        widths = tuple(view.width for view in views if not view.embedding)
        widths += tuple(filter(None, (each.embedder.matrix_width for each in self.embedded)))
        return Request(options, self.schema, widths=widths, **purpose)

    def layers(self) -> list[nn.Module]:
        layers = (self.frozen, Standardise(self.scaling) if self.scaling else None, self.rescale)
        return [layer for layer in layers if layer is not None]
