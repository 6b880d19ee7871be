"""A small contrastive method with a fault in it, for docs/tutorial.md."""

import torch
from pydantic import Field
from torch import Tensor

from consweep.losses import simclr_loss
from consweep.plugin import Batch, Method, Moment, Problem, TrainingSettings, build_encoder


class ContrastSettings(TrainingSettings):
    temperature: float = Field(default=0.5, gt=0)
    width: int = Field(default=16, ge=1)
    groups: int = Field(default=1, ge=1)


class Contrast(Method):
    """Splits its embedding into groups, and contrasts each by itself."""

    Settings = ContrastSettings
    settings: ContrastSettings

    def __init__(self, settings: ContrastSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.encoder = build_encoder(settings, problem)
        self.head = torch.nn.Linear(self.encoder.width, settings.width)

    def forward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        views = torch.stack([self.head(self.encoder(view)) for view in batch.views])
        groups = views.unflatten(2, (self.settings.groups, -1)).unbind(dim=2)
        losses = [simclr_loss(group, self.settings.temperature) for group in groups]
        return {"loss": torch.stack(losses).mean()}
