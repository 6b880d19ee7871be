"""Settings that every method has."""

import math
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from training.data.dataset import DataKind, Problem
from training.data.files import exists
from training.data.neighbours import MAX_NEIGHBOURS
from training.errors import InputError, listing, near_miss

NEW_ENCODERS = ("mlp", "small_cnn", "resnet18", "resnet34", "resnet50")
DEFAULT_PRETRAINED = "facebook/dinov2-small"

DEFAULT_STEPS = 560
LEAST_DEFAULT_EPOCHS = 4
MOST_DEFAULT_EPOCHS = 100
LEAST_DEFAULT_BATCH = 128
MOST_DEFAULT_BATCH = 2048
BATCH_ROWS_PER_CLUSTER = 8

_DEFAULT_ENCODER = {
    DataKind.VECTORS: "mlp",
    DataKind.SMALL_GREY_IMAGES: "small_cnn",
    DataKind.PHOTOS: "resnet18",
}
_DEFAULT_AUGMENTATION = {
    DataKind.VECTORS: "neighbours",
    DataKind.SMALL_GREY_IMAGES: "affine",
    DataKind.PHOTOS: "photo",
}
_NEEDS_IMAGES = {"small_cnn", "resnet18", "resnet34", "resnet50", "photo", "affine"}


class TrainingSettings(BaseModel):
    """Each method's settings extend these. `auto` and None mean: suit the data."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    encoder: str = "auto"
    """One of NEW_ENCODERS, or a pretrained model: `pretrained`, a hub name or a folder."""

    encoder_width: int | None = Field(default=None, ge=1)
    """The MLP's hidden units or the small CNN's first channels."""

    finetune: bool = False
    finetune_rate: float = Field(default=1e-5, gt=0)

    epochs: int | None = Field(default=None, ge=1)
    batch_size: int | None = Field(default=None, ge=2)
    """Over all workers."""

    learning_rate: float = Field(default=5e-4, gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    augmentation: Literal["auto", "photo", "affine", "neighbours"] = "auto"
    jitter: float = Field(default=1.0, ge=0, le=4)
    """Scales the rotation, zoom, shear and shift of `affine`."""

    neighbours: int | None = Field(default=None, ge=1, le=MAX_NEIGHBOURS)
    feature_dropout: float = Field(default=0.2, ge=0, lt=1)

    eval_every: int | None = Field(default=None, ge=1)
    """Epochs between evaluations. By default each stage is evaluated four times."""

    checkpoint_seconds: float = Field(default=60.0, ge=0)

    @field_validator("encoder")
    @classmethod
    def _names_an_encoder(cls, name: str) -> str:
        words = ("auto", *NEW_ENCODERS, "pretrained")
        if name in words:
            return name
        if "/" in name:
            return name
        if name and exists(Path(name)):
            return f"./{name}"  # Still reads as a folder on a machine that lacks it.
        if "." in name:
            return f"timm/{name}"
        raise ValueError(
            f"unknown encoder '{name}'.{near_miss(name, words)} Allowed: {listing(words)}, a "
            f"model's name such as {DEFAULT_PRETRAINED} or resnet18.a1_in1k, or its folder."
        )

    @model_validator(mode="after")
    def _finetunes_something_pretrained(self) -> Self:
        if self.finetune and self.encoder in NEW_ENCODERS:
            raise ValueError(
                f"finetune needs a pretrained encoder, but '{self.encoder}' starts from scratch"
            )
        return self

    @property
    def pretrained(self) -> str | None:
        """The pretrained model that these settings ask for."""
        if self.encoder == "pretrained" or (self.encoder == "auto" and self.finetune):
            return DEFAULT_PRETRAINED
        return None if self.encoder in ("auto", *NEW_ENCODERS) else self.encoder

    def encoder_for(self, kind: DataKind) -> str:
        """The network that a trial trains. A frozen encoder has made vectors of the images."""
        if self.pretrained:
            return self.pretrained if self.finetune else "mlp"
        return _suited("encoder", self.encoder, _DEFAULT_ENCODER, kind)

    def augmentation_for(self, kind: DataKind) -> str:
        return _suited("augmentation", self.augmentation, _DEFAULT_AUGMENTATION, kind)

    def batch_size_for(self, problem: Problem) -> int:
        """Balancing clusters within a batch needs several samples of each."""
        roomy = max(LEAST_DEFAULT_BATCH, BATCH_ROWS_PER_CLUSTER * problem.clusters)
        return min(self.batch_size or min(roomy, MOST_DEFAULT_BATCH), problem.samples)

    def epochs_for(self, problem: Problem) -> int:
        """Small networks need a number of steps, however few epochs of large data that is."""
        if self.epochs:
            return self.epochs
        if problem.kind is DataKind.PHOTOS and not self.finetune:
            return MOST_DEFAULT_EPOCHS
        epochs = math.ceil(DEFAULT_STEPS / (problem.samples // self.batch_size_for(problem)))
        return min(max(epochs, LEAST_DEFAULT_EPOCHS), MOST_DEFAULT_EPOCHS)


def _suited(key: str, choice: str, defaults: dict[DataKind, str], kind: DataKind) -> str:
    if kind is DataKind.VECTORS and choice in _NEEDS_IMAGES:
        raise InputError(
            f"{key}: '{choice}' needs images, but the trials get vectors (the data's own, or a "
            f"frozen encoder's features). Use '{defaults[kind]}' or 'auto'."
        )
    return defaults[kind] if choice == "auto" else choice
