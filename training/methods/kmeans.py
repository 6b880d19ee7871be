"""k-means as an ordinary method: the control in a comparison."""

from typing import Literal

from torch import Tensor

from training.batches import Batch
from training.data.dataset import Problem
from training.encoders import Architecture, build_encoder
from training.methods.base import Method, Moment, Stage
from training.settings import TrainingSettings


class KMeansSettings(TrainingSettings):
    features: Literal["input", "untrained"] = "input"
    """What is clustered: the prepared input, or the output of an encoder as it is built."""

    def augmentation_for(self, problem: Problem) -> str:
        return "none"


class KMeans(Method):
    Settings = KMeansSettings

    def __init__(self, settings: KMeansSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        if settings.features == "input":
            self.encoder = Architecture("input").build(problem.sample_shape)
        else:
            self.encoder = build_encoder(settings, problem)

    def stages(self) -> list[Stage]:
        return [Stage("fit", 1, optimisation=None)]

    def forward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        raise TypeError("k-means has no loss. Its read-out does all of the work.")
