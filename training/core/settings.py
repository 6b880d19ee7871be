"""The settings that methods share."""

import math
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from training.core.dataset import DataKind, Problem
from training.core.errors import InputError, listing, near_miss
from training.core.files import exists
from training.core.neighbours.exact import MAX_NEIGHBOURS
from training.core.plugins import is_reference

NEW_ENCODERS = ("mlp", "small_cnn", "resnet18", "resnet34", "resnet50")
DEFAULT_PRETRAINED = "facebook/dinov2-small"

PHOTO_STEPS = ("crop", "flip", "colour", "grey", "blur")

MIN_DEFAULT_EPOCHS = 4
PHOTO_EPOCHS = 100
MAX_DEFAULT_BATCH = 2048
BATCH_ROWS_PER_CLUSTER = 8

_NEEDS_IMAGES = {"small_cnn", "resnet18", "resnet34", "resnet50", "photo", "affine"}
_NEEDS = {
    "cosine": "vectors or small grey images, with several features in each view",
    "unit": "vectors or small grey images, with several features in each view",
    "root": "vectors or small grey images with no negative value",
    "tfidf": "counts, most of which are 0",
    "depth": "counts, which are whole numbers from 0",
    "weighted": "several views",
    "numbers": "categories or yes/no columns beside numbers",
    **dict.fromkeys(("robust", "rank", "range", "raw"), "vectors or small grey images"),
}


class MethodSettings(BaseModel):
    """What every method has, trained or only fitted. `auto` and None mean: suit the data."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, serialize_by_alias=True
    )

    applies_when: ClassVar[dict[str, dict[str, Any]]] = {}
    """Settings that have an effect only beside certain others, in the form of a search's `when`."""

    encoder: str = "auto"
    """One of NEW_ENCODERS, `module:Class`, `pretrained`, or a pretrained model's name or folder."""

    encoder_width: int | None = Field(default=None, ge=1)
    """The MLP's hidden units or the small CNN's first channels."""

    preprocessing: Literal[
        "standard", "robust", "rank", "range", "raw", "numbers",
        "cosine", "unit", "root", "tfidf", "depth", "weighted",
    ] = "standard"  # fmt: skip
    overcluster: int = Field(default=1, ge=1, le=8)
    """Find this many times the clusters, and merge them on the neighbour graph."""

    smoothing: int = Field(default=0, ge=0, le=20)
    """Rounds in which each sample moves to the cluster of most of its neighbours."""

    finetune: bool = False

    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    neighbours: int | None = Field(default=None, ge=1, le=MAX_NEIGHBOURS)

    restarts: int = Field(default=10, ge=1)
    """Of k-means, where it reads out the clusters."""

    probe_epochs: int = Field(default=500, ge=1)

    @field_validator("encoder")
    @classmethod
    def _names_an_encoder(cls, name: str) -> str:
        words = ("auto", *NEW_ENCODERS, "pretrained")
        if name in words:
            return name
        if "/" in name or is_reference(name):
            return name
        if name and exists(Path(name)):
            return f"./{name}"  # Still reads as a folder on a machine that lacks it.
        if "." in name:
            return f"timm/{name}"
        raise ValueError(
            f"unknown encoder '{name}'.{near_miss(name, words)} Allowed: {listing(words)}, a "
            f"model's name such as {DEFAULT_PRETRAINED} or resnet18.a1_in1k, its folder, or "
            "your own module:Class."
        )

    @model_validator(mode="after")
    def _finetunes_something_pretrained(self) -> Self:
        if self.finetune and not self.pretrained:
            raise ValueError(
                f"finetune needs a pretrained encoder, but '{self.encoder}' starts from scratch"
            )
        return self

    @property
    def pretrained(self) -> str | None:
        """The pretrained model that these settings ask for."""
        if self.encoder == "pretrained" or (self.encoder == "auto" and self.finetune):
            return DEFAULT_PRETRAINED
        is_new = self.encoder in ("auto", *NEW_ENCODERS) or is_reference(self.encoder)
        return None if is_new else self.encoder

    @property
    def needs_gpu(self) -> bool:
        """Whether a trial would gain from a GPU. If not, it is neither given nor charged one."""
        return True

    @property
    def needs_raw_images(self) -> bool:
        """Whether a frozen encoder may not be chosen for the user."""
        return self.encoder != "auto"

    @property
    def picks_readout(self) -> bool:
        """Whether the answer is the best of several read-outs."""
        return False

    def needs_graph(self, problem: Problem) -> bool:
        return False

    def check_workers(self, problem: Problem, workers: int) -> None:
        """Raise InputError if a trial cannot be spread over so many."""

    def encoder_for(self, kind: DataKind) -> str:
        """The network that a trial trains. A frozen encoder has made vectors of the images."""
        if self.pretrained:
            return self.pretrained if self.finetune else "mlp"
        return _suited("encoder", self.encoder, kind.traits.encoder, kind)

    def check_suits(self, problem: Problem) -> None:
        """Raise InputError if these settings do not suit this data."""
        self.encoder_for(problem.kind)
        if self.preprocessing not in (possible := ("standard", *problem.rescalings)):
            raise InputError(
                f"preprocessing: '{self.preprocessing}' needs {_NEEDS[self.preprocessing]}. "
                f"This data can take {listing(possible)}."
            )


class TrainingSettings(MethodSettings):
    """The settings of the training loop. Those of each method that trains extend these."""

    default_steps: ClassVar[int] = 560
    most_default_epochs: ClassVar[int] = 100
    least_default_batch: ClassVar[int] = 128
    photo_style: ClassVar[Literal["concurl", "act", "score"]] = "concurl"
    free_in_a_pack: ClassVar[frozenset[str]] = frozenset(
        {"optimiser", "learning_rate", "weight_decay", "checkpoint_seconds", "preprocessing"}
        | {"augmentation", "photo_steps", "least_crop", "strength", "feature_dropout", "neighbours"}
        | {"readout", "recluster", "restarts", "smoothing", "probe_epochs"}
    )
    """Settings in which fused trials may differ in any way: no pass reads them, or it pads."""

    finetune_rate: float = Field(default=1e-5, gt=0)
    epochs: int | None = Field(default=None, ge=1)
    batch_size: int | None = Field(default=None, ge=2)
    """Over all workers."""

    optimiser: Literal["adam", "sgd"] = "adam"
    learning_rate: float = Field(default=5e-4, gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    compile: bool = False
    """Whether the encoder goes through `torch.compile`."""

    augmentation: Literal["auto", "photo", "affine", "neighbours", "dropout", "none"] = "auto"
    photo_steps: str = "+".join(PHOTO_STEPS)
    least_crop: float | None = Field(default=None, gt=0, le=1)
    """The least share of a photo's area that a crop keeps."""

    strength: float = Field(default=1.0, ge=0, le=2.5)
    """Scales whichever augmentation is used, so that a search suits any kind of data."""

    feature_dropout: float = Field(default=0.2, ge=0, lt=1)
    recluster: bool = False
    """Whether the answer is the best of a few classical clusterings of the learned features."""

    eval_every: int | None = Field(default=None, ge=1)
    """Epochs between evaluations. By default each stage is evaluated four times."""

    checkpoint_seconds: float = Field(default=60.0, ge=0)

    @field_validator("photo_steps")
    @classmethod
    def _names_photo_steps(cls, steps: str) -> str:
        for step in steps.split("+"):
            if step not in PHOTO_STEPS:
                raise ValueError(
                    f"unknown step '{step}'.{near_miss(step, PHOTO_STEPS)} Join any of "
                    f"{listing(PHOTO_STEPS)} with +."
                )
        return steps

    @property
    def needs_raw_images(self) -> bool:
        return super().needs_raw_images or self.augmentation in ("photo", "affine")

    def needs_graph(self, problem: Problem) -> bool:
        return self.augmentation_for(problem) == "neighbours"

    @property
    def pack_shape(self) -> dict[str, Any]:
        """What fused trials share. Of a float, only whether it is 0, which may drop a branch."""
        bound = {k: v for k, v in self.model_dump().items() if k not in self.free_in_a_pack}
        return {name: bool(v) if isinstance(v, float) else v for name, v in bound.items()}

    def binds_a_pack(self, name: str) -> bool:
        """Whether all trials of a pack must have this value of the setting."""
        return name in self.pack_shape and not isinstance(self.model_dump()[name], float)

    def augmentation_for(self, problem: Problem) -> str:
        kind = problem.kind
        return _suited("augmentation", self.augmentation, kind.traits.augmentation, kind)

    def batch_size_for(self, problem: Problem) -> int:
        """Balancing clusters within a batch needs several samples of each."""
        roomy = max(self.least_default_batch, BATCH_ROWS_PER_CLUSTER * problem.clusters)
        return min(self.batch_size or min(roomy, MAX_DEFAULT_BATCH), problem.samples)

    def epochs_for(self, problem: Problem) -> int:
        """Small networks need a number of steps, however few epochs of large data that is."""
        if self.epochs:
            return self.epochs
        if problem.kind.traits.needs_learned_features and not self.finetune:
            return PHOTO_EPOCHS
        return self.epochs_for_default_steps(problem)

    def epochs_for_default_steps(self, problem: Problem) -> int:
        epochs = math.ceil(self.default_steps / self.steps_per_epoch(problem))
        return min(max(epochs, MIN_DEFAULT_EPOCHS), self.most_default_epochs)

    def steps_per_epoch(self, problem: Problem) -> int:
        return problem.samples // self.batch_size_for(problem)

    def check_suits(self, problem: Problem) -> None:
        super().check_suits(problem)
        self.augmentation_for(problem)

    def check_workers(self, problem: Problem, workers: int) -> None:
        if (batch := self.batch_size_for(problem)) < 2 * workers:
            raise InputError(
                f"batch_size: a batch of {batch} cannot give each of {workers} workers the two "
                "samples that BatchNorm needs. Use fewer --workers."
            )


class ClustererSettings(TrainingSettings):
    """For a method whose networks' outputs are clustered. A subclass may add read-outs."""

    readout: Literal["best", "kmeans"] = "best"

    @property
    def picks_readout(self) -> bool:
        return self.readout == "best" and not self.recluster


def _suited(key: str, choice: str, default: str, kind: DataKind) -> str:
    if not kind.traits.are_images and choice in _NEEDS_IMAGES:
        raise InputError(
            f"{key}: '{choice}' needs images, but the trials get vectors (the data's own, or a "
            f"frozen encoder's features). Use '{default}' or 'auto'."
        )
    return default if choice == "auto" else choice
