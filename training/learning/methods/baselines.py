"""The self-supervised methods that ACT is compared with, set as its authors run them."""

from copy import deepcopy
from itertools import combinations
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import normalize

from training.core.dataset import Problem
from training.learning.batches import Batch
from training.learning.losses.byol import byol_loss, follow, target_momentum
from training.learning.losses.clustering import prototype_scores, sinkhorn, swapped_prediction_loss
from training.learning.losses.joint_embedding import barlow_twins_loss, haochen_loss, simclr_loss
from training.learning.methods.base import Moment
from training.learning.methods.joint_embedding import JointEmbedding, JointEmbeddingSettings
from training.networks.encoders import projection_head


class BarlowTwinsSettings(JointEmbeddingSettings):
    embedding_dim: int = Field(default=512, ge=2)
    weight: float = Field(default=1e-3, ge=0, alias="lambda")


class BarlowTwins(JointEmbedding):
    Settings = BarlowTwinsSettings
    settings: BarlowTwinsSettings

    def forward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        return {"loss": barlow_twins_loss(self.projections(batch), self.settings.weight)}


class HaoChenSettings(JointEmbeddingSettings):
    embedding_dim: int = Field(default=512, ge=2)
    weight: float = Field(default=1.0, ge=0, alias="lambda")


class HaoChen(JointEmbedding):
    Settings = HaoChenSettings
    settings: HaoChenSettings

    def forward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        return {"loss": haochen_loss(self.projections(batch), self.settings.weight)}


class _TwoViewSettings(JointEmbeddingSettings):
    least_default_batch: ClassVar[int] = 512

    views: int = Field(default=2, ge=2, le=16)


class SimCLRSettings(_TwoViewSettings):
    temperature: float = Field(default=0.5, gt=0)


class SimCLR(JointEmbedding):
    Settings = SimCLRSettings
    settings: SimCLRSettings

    def __init__(self, settings: SimCLRSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.head.append(nn.BatchNorm1d(settings.embedding_dim))

    def forward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        return {"loss": simclr_loss(self.projections(batch), self.settings.temperature)}


class BYOLSettings(_TwoViewSettings):
    target_momentum: float = Field(default=0.99, ge=0, le=1)


class BYOL(JointEmbedding):
    Settings = BYOLSettings
    settings: BYOLSettings

    def __init__(self, settings: BYOLSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        width = settings.embedding_dim
        self.predictor = projection_head(width, settings.hidden_dim, width)
        self.target = deepcopy(self._online()).requires_grad_(False)

    def _online(self) -> nn.Module:
        return nn.Sequential(self.encoder, self.head)

    def forward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        predictions = torch.stack([self.predictor(view) for view in self.local_projections(batch)])
        with torch.no_grad():
            targets = torch.stack([self.target(view) for view in batch.views])
        losses = [byol_loss(predictions[pair], targets[pair]) for pair in _pairs(batch)]
        return {"loss": torch.stack(losses).mean()}

    def after_step(self, batch: Batch, moment: Moment) -> None:
        momentum = target_momentum(self.settings.target_momentum, moment.progress)
        follow(self.target, self._online(), momentum)


class SwAVSettings(_TwoViewSettings):
    prototypes: int = Field(default=30, ge=2)
    prototype_rate: float = Field(default=1e-3, gt=0)
    temperature: float = Field(default=0.1, gt=0)
    epsilon: float = Field(default=0.05, gt=0)
    sinkhorn_iterations: int = Field(default=3, ge=1)


class SwAV(JointEmbedding):
    Settings = SwAVSettings
    settings: SwAVSettings

    def __init__(self, settings: SwAVSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        drawn = torch.randn(settings.prototypes, settings.embedding_dim)
        self.prototypes = nn.Parameter(normalize(drawn, dim=1))

    def own_rates(self) -> dict[nn.Parameter, float]:
        return {**super().own_rates(), self.prototypes: self.settings.prototype_rate}

    def forward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        settings = self.settings
        scores = prototype_scores(self.projections(batch), self.prototypes)
        codes = sinkhorn(scores, settings.epsilon, settings.sinkhorn_iterations)
        losses = [
            swapped_prediction_loss(scores[pair], codes[pair], settings.temperature)
            for pair in _pairs(batch)
        ]
        return {"loss": torch.stack(losses).mean()}

    def after_step(self, batch: Batch, moment: Moment) -> None:
        self.prototypes.copy_(normalize(self.prototypes, dim=1))


def _pairs(batch: Batch) -> list[slice]:
    """As slices. A list of indices would be copied to the GPU, and the host would wait for that."""
    pairs = combinations(range(len(batch.views)), 2)
    return [slice(first, second + 1, second - first) for first, second in pairs]
