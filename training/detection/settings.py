"""The detector's settings."""

from typing import ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from training.core.dataset import DataKind, Problem
from training.core.settings import TrainingSettings

DEFAULT_BACKBONE = "timm/mobilenetv3_large_100.ra_in1k"
DEFAULT_BATCH = 4

BoxLoss = Literal["none", "fl_anchor", "gc_sf_anchor", "gc_cf_anchor", "logdet_cf", "supcon"]


class DetectorSettings(TrainingSettings):
    default_steps: ClassVar[int] = 500
    photo_style: ClassVar[Literal["concurl", "act", "score"]] = "score"

    finetune: bool = True
    finetune_rate: float = Field(default=3e-4, gt=0)
    learning_rate: float = Field(default=1e-3, gt=0)
    photo_steps: str = "flip"

    loss: BoxLoss = "fl_anchor"
    w_representation: float = Field(default=0.1, gt=0)
    temperature: float | None = Field(default=None, gt=0)
    weight: float | None = Field(default=None, gt=0, alias="lambda")
    anchor_iou: float = Field(default=0.7, ge=0.5, le=1)
    """A proposal that overlaps an object by this much is an anchor of `loss`."""

    projection: Literal["batch_norm", "plain"] = "batch_norm"
    embedding_dim: int = Field(default=128, ge=2)

    finest_stride: int = Field(default=8, ge=4, le=32)
    pyramid_width: int = Field(default=64, ge=1)
    hidden_dim: int = Field(default=256, ge=1)
    anchor_scale: float = Field(default=2.0, gt=0)
    """A level's smallest anchor boxes are this many strides wide."""

    anchors_per_level: int = Field(default=2, ge=1, le=8)
    proposals: int = Field(default=200, ge=1)
    sampled_proposals: int = Field(default=128, ge=4)
    max_detections: int = Field(default=100, ge=1)

    @field_validator("photo_steps")
    @classmethod
    def _keeps_the_boxes(cls, steps: str) -> str:
        if "crop" in steps.split("+"):
            raise ValueError("a detector's images are not cropped. Use flip, colour and grey.")
        return steps

    @model_validator(mode="after")
    def _finetunes_something_pretrained(self) -> Self:
        """In place of the usual check: a backbone that starts from scratch is always trained."""
        if self.encoder == "mlp" or ":" in self.encoder.partition("://")[0]:
            raise ValueError(f"a detector cannot use the encoder '{self.encoder}'")
        if self.augmentation not in ("auto", "photo", "none"):
            raise ValueError(f"a detector cannot use the augmentation '{self.augmentation}'")
        if self.recluster or self.smoothing or self.overcluster > 1:
            raise ValueError("recluster, overcluster and smoothing are for clusterings")
        return self

    @property
    def pretrained(self) -> str | None:
        return DEFAULT_BACKBONE if self.encoder in ("auto", "pretrained") else super().pretrained

    def encoder_for(self, kind: DataKind) -> str:
        return self.pretrained or self.encoder

    def augmentation_for(self, problem: Problem) -> str:
        return "none" if self.augmentation == "none" else "photo"

    def batch_size_for(self, problem: Problem) -> int:
        return min(self.batch_size or DEFAULT_BATCH, problem.samples)

    def epochs_for(self, problem: Problem) -> int:
        return self.epochs or self.epochs_for_default_steps(problem)
