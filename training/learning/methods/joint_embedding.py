"""What ACT and its baselines share: the networks, the schedule and the way they are judged."""

from dataclasses import replace
from typing import ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize

from training.core.dataset import Problem
from training.core.settings import ClustererSettings
from training.learning.batches import Batch
from training.learning.methods.base import Method, Outputs, Stage
from training.learning.optimisation import Optimisation
from training.networks.encoders import build_encoder, projection_head

WARMUP_STEPS = 500
LONGEST_WARMUP = 0.1
DROPS = (0.95, 0.975)
DROP_FACTOR = 0.2


class JointEmbeddingSettings(ClustererSettings):
    least_default_batch: ClassVar[int] = 256
    photo_style: ClassVar[Literal["concurl", "act", "score"]] = "act"

    learning_rate: float = Field(default=3e-3, gt=0)
    weight_decay: float = Field(default=1e-6, ge=0)
    views: int = Field(default=4, ge=2, le=16)
    hidden_dim: int = Field(default=1024, ge=1)
    embedding_dim: int = Field(default=64, ge=2)


class JointEmbedding(Method):
    """An encoder and a head, trained so that views of a sample meet without collapsing."""

    logged: ClassVar[tuple[str, ...]] = ("effective_rank",)
    task_name = "represent"
    settings: JointEmbeddingSettings

    def __init__(self, settings: JointEmbeddingSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.encoder = build_encoder(settings, problem)
        self.head = projection_head(self.encoder.width, settings.hidden_dim, settings.embedding_dim)

    def stages(self) -> list[Stage]:
        epochs = self.settings.epochs_for(self.problem)
        steps = epochs * self.settings.steps_per_epoch(self.problem)
        optimisation = replace(
            Optimisation.of(self.settings),
            warmup=min(WARMUP_STEPS / steps, LONGEST_WARMUP),
            drops=DROPS,
            drop_factor=DROP_FACTOR,
        )
        return [Stage("train", epochs, optimisation, self.settings.views)]

    def local_projections(self, batch: Batch) -> Tensor:
        """(views, rows, width). The head's BatchNorm sees all views together."""
        features = torch.cat([self.encoder(view) for view in batch.views])
        return self.head(features).unflatten(0, (len(batch.views), -1))

    def projections(self, batch: Batch) -> Tensor:
        """Those of the global batch."""
        by_sample = self.local_projections(batch).transpose(0, 1)
        return batch.share.gather_with_gradient(by_sample).transpose(0, 1)

    def embed(self, samples: Tensor) -> Outputs:
        features = self.encoder(samples)
        return {
            "features": features.float(),
            "embedding": normalize(features.float(), dim=1),
            "projection": normalize(self.head(features).float(), dim=1),
        }

    def diagnose(self, outputs: Outputs, seed: int) -> dict[str, float]:
        # Not centred, for centring would hide a collapse to one point.
        projections = outputs["projection"].double()
        spectrum = torch.linalg.eigvalsh(projections.T @ projections).clamp_min(0)
        shares = normalize(spectrum, p=1, dim=0)
        return {"effective_rank": torch.special.entr(shares).sum().exp().item()}
