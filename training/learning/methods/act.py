"""ACT: adversarial contrastive training (Duan et al., arXiv 2408.08533)."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from training.core.dataset import Problem
from training.core.errors import InputError
from training.learning.batches import Batch
from training.learning.losses.act import ACTTerms, GSource, Scale, act_loss
from training.learning.methods.base import Moment
from training.learning.methods.joint_embedding import JointEmbedding, JointEmbeddingSettings

SLICE_ROWS_PER_DIMENSION = 2


@dataclass(frozen=True)
class Switches:
    whiten: bool
    scale: Scale
    g_source: GSource
    weight: float


VARIANTS = {
    "published": Switches(True, "standardize", "same", 5e-3),
    "pair_lag": Switches(False, "sphere", "prev_pair", 5e-2),
    "latest": Switches(True, "unit", "same", 1e-3),
    "paper": Switches(False, "sphere", "prev_step", 0.3),
}


class ACTSettings(JointEmbeddingSettings):
    variant: Literal["published", "pair_lag", "latest", "paper"] = "published"
    """Decides each of the next four that is None."""

    whiten: bool | None = None
    scale: Scale | None = None
    g_source: GSource | None = None
    weight: float | None = Field(default=None, ge=0, alias="lambda")

    w_align: float = Field(default=1.0, ge=0)
    slice_size: int | None = Field(default=None, ge=3)
    shrinkage: float = Field(default=0.0, ge=0, lt=1)
    reencode: bool = False
    """Under `prev_step`, take G from a second pass over the batch, after the update."""

    @model_validator(mode="after")
    def _can_learn_and_whiten(self) -> Self:
        if not self.w_align and not self.switches.weight:
            raise ValueError("w_align and lambda are both 0; one must be above 0")
        if rows := self.batch_size or self.slice_size:
            self._check_whitens(rows)
        return self

    @property
    def switches(self) -> Switches:
        given = {name: getattr(self, name) for name in vars(VARIANTS[self.variant])}
        return replace(VARIANTS[self.variant], **{k: v for k, v in given.items() if v is not None})

    def batch_size_for(self, problem: Problem) -> int:
        rows = super().batch_size_for(problem)
        if self.batch_size or not self.switches.whiten:
            return rows
        rows = min(max(rows, self.slice_size or self._least_slice), problem.samples)
        in_whole_slices = rows - rows % (self.slice_size or 1)
        return in_whole_slices or rows

    def slice_size_in(self, rows: int) -> int | None:
        """By default, the smallest equal parts of the batch that have enough rows."""
        if not self.switches.whiten:
            return None
        fitting = (size for size in range(self._least_slice, rows) if rows % size == 0)
        return self.slice_size or next(fitting, rows)

    def check_suits(self, problem: Problem) -> None:
        super().check_suits(problem)
        self._check_whitens(self.batch_size_for(problem))

    @property
    def _least_slice(self) -> int:
        return SLICE_ROWS_PER_DIMENSION * self.embedding_dim

    def _check_whitens(self, rows: int) -> None:
        size = self.slice_size_in(rows)
        if size and size <= self.embedding_dim:
            raise InputError(
                f"whitening needs slices of more rows than embedding_dim, {self.embedding_dim}, "
                f"but they have {size}. Lower embedding_dim, or set whiten to false."
            )
        if size and rows % size:
            raise InputError(f"slice_size, {size}, must divide the batch of {rows}.")


class ACT(JointEmbedding):
    """Adversarial contrastive training. docs/act.md has the equations."""

    Settings = ACTSettings
    logged = (
        *JointEmbedding.logged,
        "loss_align",
        "loss_regulariser",
        "squared_residual",
        "g_cosine",
        "whitening_failures",
    )
    settings: ACTSettings
    g: Tensor
    """The previous step's residual. It is all 0 until there has been one."""

    residual: Tensor

    def __init__(self, settings: ACTSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self._switches = settings.switches
        self.register_buffer("g", torch.zeros(settings.embedding_dim, settings.embedding_dim))
        self.register_buffer("residual", torch.zeros_like(self.g), persistent=False)

    def forward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        terms = self._terms(batch, stored_g=self.g if moment.progress else None)
        if self._switches.g_source == "prev_step":
            self.residual.copy_(terms.residual)
        return {
            "loss": terms.loss,
            "loss_align": terms.align,
            "loss_regulariser": terms.regulariser,
            "squared_residual": terms.squared_residual,
            "g_cosine": terms.g_cosine,
            "whitening_failures": terms.whitening_failures,
        }

    def after_step(self, batch: Batch, moment: Moment) -> None:
        if self._switches.g_source != "prev_step":
            return
        if self.settings.reencode:
            with _keeping_running_statistics(self):
                self.residual.copy_(self._terms(batch, stored_g=None).residual)
        self.g.copy_(self.residual)

    def _terms(self, batch: Batch, stored_g: Tensor | None) -> ACTTerms:
        # A batch is a random draw in random order, so its consecutive rows are random slices.
        return act_loss(
            self.projections(batch),
            self._switches.weight,
            slice_size=self.settings.slice_size_in(batch.share.total),
            shrinkage=self.settings.shrinkage,
            scale=self._switches.scale,
            g_source=self._switches.g_source,
            stored_g=stored_g,
            w_align=self.settings.w_align,
        )


@contextlib.contextmanager
def _keeping_running_statistics(network: nn.Module) -> Iterator[None]:
    """They are put back, and not turned off: SyncBatchNorm needs them under autocast on CUDA."""
    layers = (layer for layer in network.modules() if isinstance(layer, _BatchNorm))
    kept = [(buffer, buffer.clone()) for layer in layers for buffer in layer.buffers(recurse=False)]
    try:
        yield
    finally:
        for buffer, before in kept:
            buffer.copy_(before)
