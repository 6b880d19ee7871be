"""SCoRe: submodular losses for imbalanced classes (Majee et al., ICML 2024; arXiv 2310.00165)."""

import math
from dataclasses import replace
from typing import Any, ClassVar, Literal

import torch
from pydantic import Field, field_validator
from torch import Tensor, nn
from torch.nn.functional import normalize

from training.core.dataset import Problem
from training.core.errors import listing, near_miss
from training.core.settings import TrainingSettings
from training.learning.batches import Batch
from training.learning.losses.labelled_pairs import Kernel, LabelledPairs
from training.learning.losses.masking import mean_where
from training.learning.losses.metric_learning import focal_loss
from training.learning.losses.score import LOSSES, score_loss
from training.learning.methods.base import Method, Moment, Outputs, Stage
from training.learning.optimisation import Optimisation
from training.networks.encoders import build_encoder, plain_mlp, projection_head

CLASSIFIER_LOSSES = ("cross_entropy", "focal")
WARMUP = 0.01
WARMUP_ABOVE_BATCH = 256
MIN_CLASSIFIER_STEPS = 200


def score_head(kind: Literal["batch_norm", "plain"], width: int, outputs: int) -> nn.Module:
    if kind == "plain":
        return plain_mlp(width, width, outputs)
    # Centred outputs start out spread over the sphere, where a loss that only repels has a grip.
    centring = nn.BatchNorm1d(outputs, affine=False)
    return nn.Sequential(*projection_head(width, width, outputs), centring)


class SCoReSettings(TrainingSettings):
    least_default_batch: ClassVar[int] = 256
    photo_style: ClassVar[Literal["concurl", "act", "score"]] = "score"
    applies_when: ClassVar[dict[str, dict[str, Any]]] = {
        name: {"loss": {"not": list(CLASSIFIER_LOSSES)}}
        for name in ("temperature", "lambda", "kernel", "bandwidth", "w_representation")
    } | {"gamma": {"loss": "focal"}}

    optimiser: Literal["adam", "sgd"] = "sgd"
    learning_rate: float = Field(default=0.05, gt=0)
    weight_decay: float = Field(default=1e-4, ge=0)

    loss: str = "fl_anchor"
    temperature: float | None = Field(default=None, gt=0)
    weight: float | None = Field(default=None, gt=0, alias="lambda")
    kernel: Kernel = "cosine"
    bandwidth: float | None = Field(default=None, gt=0)
    gamma: float = Field(default=2.0, ge=0)

    joint: bool = False
    """Whether cross-entropy and `loss` train the encoder together, in one stage."""

    w_representation: float = Field(default=1.0, gt=0)
    logit_adjustment: float = Field(default=0.0, ge=0)
    """Times the log of each class's share, added to the logits in training (Menon et al., 2021)."""

    projection: Literal["batch_norm", "plain"] = "batch_norm"
    views: int | None = Field(default=None, ge=1, le=16)
    embedding_dim: int = Field(default=128, ge=2)
    classifier_epochs: int | None = Field(default=None, ge=1)
    classifier_rate: float = Field(default=0.1, gt=0)

    @field_validator("loss")
    @classmethod
    def _names_a_loss(cls, name: str) -> str:
        names = [*LOSSES, *CLASSIFIER_LOSSES]
        if name not in names:
            raise ValueError(
                f"unknown loss '{name}'.{near_miss(name, names)} Allowed: {listing(names)}."
            )
        return name

    def augmentation_for(self, problem: Problem) -> str:
        """A sample's neighbour need not be of its class."""
        usual = super().augmentation_for(problem)
        return "dropout" if usual == "neighbours" and self.augmentation == "auto" else usual

    def classifier_epochs_for(self, problem: Problem) -> int:
        epochs = self.epochs_for(problem)
        enough = math.ceil(MIN_CLASSIFIER_STEPS / self.steps_per_epoch(problem))
        return self.classifier_epochs or max(epochs // 10, min(enough, epochs))


class SCoRe(Method):
    """A classifier on features that a submodular loss has trained. See docs/score.md."""

    Settings = SCoReSettings
    logged = (
        "loss_representation",
        "loss_classifier",
        "cosine_within",
        "cosine_between",
        "cosine_overall",
        "lone_anchors",
    )
    all_readouts = ("classifier",)
    task_name = "classify"
    settings: SCoReSettings
    adjustment: Tensor

    def __init__(self, settings: SCoReSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.encoder = build_encoder(settings, problem)
        width = self.encoder.width
        self.classifier = nn.Linear(width, problem.clusters)
        if settings.loss not in CLASSIFIER_LOSSES:
            self.projection = score_head(settings.projection, width, settings.embedding_dim)
        sizes = torch.tensor(problem.class_sizes or [1] * problem.clusters).clamp_min(1)
        adjustment = settings.logit_adjustment * (sizes / sizes.sum()).log()
        self.register_buffer("adjustment", adjustment, persistent=False)

    def stages(self) -> list[Stage]:
        settings, problem = self.settings, self.problem
        epochs = settings.epochs_for(problem)
        warmup = WARMUP if settings.batch_size_for(problem) > WARMUP_ABOVE_BATCH else 0
        first = replace(Optimisation.of(settings), warmup=warmup, drops=(0.7, 0.8, 0.9))
        if settings.joint or settings.loss in CLASSIFIER_LOSSES:
            return [Stage("train", epochs, first, settings.views or 1)]
        second = Optimisation(
            "sgd", settings.classifier_rate, drops=(0.6, 0.75, 0.9), drop_factor=0.2
        )
        geometric = [step for step in settings.photo_steps.split("+") if step in ("crop", "flip")]
        gentler = settings.model_copy(update={"photo_steps": "+".join(geometric)})
        return [
            Stage("represent", epochs, first, settings.views or 2),
            Stage("classify", settings.classifier_epochs_for(problem), second, 1, True, gentler),
        ]

    def forward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        assert batch.labels is not None
        if moment.stage == "classify":
            self.encoder.eval()
        with torch.set_grad_enabled(moment.stage != "classify"):
            features = self.encoder(torch.cat(batch.views))
        # In the first of two stages the classifier only looks on, so that trials can be scored.
        logits = self.classifier(features if moment.stage == "train" else features.detach())
        gamma = self.settings.gamma if self.settings.loss == "focal" else 0
        labels = batch.labels.repeat(len(batch.views))
        classifier_loss = focal_loss(logits + self.adjustment, labels, gamma)
        terms = {"loss": classifier_loss, "loss_classifier": classifier_loss}
        if moment.stage != "classify" and self.settings.loss not in CLASSIFIER_LOSSES:
            terms |= self._representation_terms(features, batch.labels, batch)
            weighted = self.settings.w_representation * terms["loss_representation"]
            terms["loss"] = classifier_loss + weighted
        return terms

    def _representation_terms(
        self, features: Tensor, labels: Tensor, batch: Batch
    ) -> dict[str, Tensor]:
        settings, views = self.settings, len(batch.views)
        by_sample = self.projection(features).unflatten(0, (views, -1)).transpose(0, 1)
        embeddings = batch.share.gather_with_gradient(by_sample).flatten(0, 1)
        labels = batch.share.gather(labels).repeat_interleave(views)
        loss = score_loss(
            settings.loss,
            embeddings,
            labels,
            temperature=settings.temperature,
            weight=settings.weight,
            kernel=settings.kernel,
            bandwidth=settings.bandwidth,
        )
        pairs = LabelledPairs(normalize(embeddings.detach(), dim=1), labels, 1, 1)
        return {
            "loss_representation": loss,
            "cosine_within": mean_where(pairs.cosines, pairs.positives),
            "cosine_between": mean_where(pairs.cosines, pairs.negatives),
            "cosine_overall": pairs.cosines.mean(),
            "lone_anchors": 1 - pairs.has_positive.float().mean(),
        }

    def embed(self, samples: Tensor) -> Outputs:
        features = self.encoder(samples)
        probabilities = self.classifier(features).float().softmax(dim=1)
        return {"embedding": features.float(), "probabilities": probabilities}
