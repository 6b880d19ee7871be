"""A method and an encoder that consweep does not have. sweep.yaml plugs them in."""

import math

import torch
from pydantic import Field
from torch import Tensor, nn

from consweep.plugin import Batch, Method, Moment, Problem, TrainingSettings, build_encoder


class TwoLayers(nn.Sequential):
    """An encoder is built from the shape of one sample, and returns (samples, features)."""

    def __init__(self, sample_shape: tuple[int, ...]) -> None:
        inputs = math.prod(sample_shape)
        super().__init__(nn.Flatten(), nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 16))


class VICRegSettings(TrainingSettings):
    w_covariance: float = Field(default=1.0, ge=0)


class VICReg(Method):
    """After Bardes, Ponce and LeCun, 2022: views agree, and features vary but do not covary."""

    Settings = VICRegSettings
    logged = ("loss_covariance",)

    def __init__(self, settings: VICRegSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.encoder = build_encoder(settings, problem)

    def forward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        # Variances are of the whole batch, however many workers share it.
        first, second = (batch.share.gather_with_gradient(self.encoder(v)) for v in batch.views)
        covariances = torch.cat([first, second]).float().T.cov()
        variances = covariances.diagonal()
        invariance = (first - second).square().mean()
        too_flat = (1 - (variances + 1e-4).sqrt()).relu().mean()
        covariance = (covariances - variances.diag()).square().mean()
        loss = invariance + too_flat + self.settings.w_covariance * covariance
        return {"loss": loss, "loss_covariance": covariance}
