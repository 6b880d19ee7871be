"""Settings that every method has."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from training.data.dataset import DataKind
from training.data.neighbours import MAX_NEIGHBOURS
from training.errors import InputError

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
    """Each method's settings extend these. `auto` means: suit the kind of data."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    encoder: Literal["auto", "mlp", "small_cnn", "resnet18", "resnet34", "resnet50"] = "auto"
    encoder_width: int | None = Field(default=None, ge=1)
    """The MLP's hidden units (512) or the small CNN's first channels (32)."""

    epochs: int = Field(default=100, ge=1)
    batch_size: int = Field(default=256, ge=2)
    """Over all workers. Cut to the number of samples when there are fewer."""

    learning_rate: float = Field(default=5e-4, gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    augmentation: Literal["auto", "photo", "affine", "neighbours"] = "auto"
    jitter: float = Field(default=1.0, ge=0, le=3)
    """Scales the rotation, zoom, shear and shift of `affine`."""

    neighbours: int = Field(default=10, ge=1, le=MAX_NEIGHBOURS)
    feature_dropout: float = Field(default=0.2, ge=0, lt=1)

    eval_every: int | None = Field(default=None, ge=1)
    """Epochs between evaluations. By default each stage is evaluated four times."""

    checkpoint_seconds: float = Field(default=60.0, ge=0)

    def encoder_for(self, kind: DataKind) -> str:
        return _suited("encoder", self.encoder, _DEFAULT_ENCODER, kind)

    def augmentation_for(self, kind: DataKind) -> str:
        return _suited("augmentation", self.augmentation, _DEFAULT_AUGMENTATION, kind)


def _suited(key: str, choice: str, defaults: dict[DataKind, str], kind: DataKind) -> str:
    if kind is DataKind.VECTORS and choice in _NEEDS_IMAGES:
        raise InputError(
            f"{key}: '{choice}' needs images, but the data holds vectors. "
            f"Use '{defaults[kind]}' or 'auto'."
        )
    return defaults[kind] if choice == "auto" else choice
