"""PROTOCOL's settings."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from training.core.dataset import Problem
from training.core.settings import ClustererSettings
from training.learning.losses.transport import Cost

PAPER_LAYERS = (500, 500, 2000)


class PROTOCOLSettings(ClustererSettings):
    default_steps: ClassVar[int] = 1200
    most_default_epochs: ClassVar[int] = 400
    least_default_batch: ClassVar[int] = 256
    applies_when: ClassVar[dict[str, dict[str, Any]]] = {
        name: {"rebalance": True} for name in ("mass_start", "mass_end", "mass_ramp", "kl_weight")
    }

    learning_rate: float = Field(default=3e-4, gt=0)
    restarts: int = Field(default=100, ge=1)

    reconstruct_epochs: int | None = Field(default=None, ge=0)
    """By default half of `epochs`; each of the other two stages has a quarter."""

    align_epochs: int | None = Field(default=None, ge=0)
    rebalance_epochs: int | None = Field(default=None, ge=0)

    rebalance: bool = False
    """Whether the last stage uses the transport, as in the paper. If not, it goes on aligning."""

    latent_dim: int = Field(default=512, ge=2)
    embedding_dim: int = Field(default=128, ge=2)
    attention_dropout: float = Field(default=0.1, ge=0, lt=1)

    temperature: float = Field(default=0.5, gt=0)
    class_temperature: float = Field(default=1.0, gt=0)
    positive_weight: float = Field(default=0.8, gt=0, lt=1)
    learn_positive_weight: bool = False

    mass_start: float = Field(default=0.1, gt=0, le=1)
    mass_end: float = Field(default=1.0, gt=0, le=1)
    mass_ramp: float = Field(default=0.5, gt=0)
    """The share of the last stage that the mass takes to reach `mass_end`."""

    kl_weight: float = Field(default=0.1, gt=0)
    epsilon: float = Field(default=0.1, gt=0)
    cost: Cost = "neg_log"
    w_self_label: float = Field(default=1.0, ge=0)
    readout: Literal["best", "kmeans", "heads"] = "best"  # type: ignore[assignment]

    @model_validator(mode="after")
    def _has_a_scored_stage(self) -> Self:
        if self.align_epochs == self.rebalance_epochs == 0:
            raise ValueError("align_epochs and rebalance_epochs are both 0; one must be above 0")
        return self

    @property
    def hidden_layers(self) -> tuple[int, ...]:
        return (self.encoder_width,) if self.encoder_width else PAPER_LAYERS

    def has_own_encoders(self, problem: Problem) -> bool:
        """Whether each view of the data gets the paper's MLP."""
        return not problem.kind.traits.are_images and self.encoder_for(problem.kind) == "mlp"

    def uses_data_views(self, problem: Problem) -> bool:
        """If not, two augmented views of the whole sample share one encoder."""
        return bool(problem.view_widths) and self.has_own_encoders(problem)

    def augmentation_for(self, problem: Problem) -> str:
        if self.augmentation == "auto" and self.uses_data_views(problem):
            return "none"
        return super().augmentation_for(problem)

    def stage_epochs(self, problem: Problem) -> dict[str, int]:
        quarter = max(1, self.epochs_for(problem) // 4)
        defaults = {
            "reconstruct": max(1, self.epochs_for(problem) - 2 * quarter),
            "align": quarter,
            "rebalance": quarter,
        }
        given = {stage: getattr(self, f"{stage}_epochs") for stage in defaults}
        return {stage: defaults[stage] if n is None else n for stage, n in given.items()}
