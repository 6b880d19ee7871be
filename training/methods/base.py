"""What the training loop asks of a method."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from torch import Tensor, nn

from training.batches import Batch
from training.data.dataset import Problem
from training.encoders import Encoder
from training.settings import TrainingSettings

Outputs = dict[str, Tensor]
"""Named results of a method's networks, with one row per sample."""


@dataclass(frozen=True)
class Stage:
    name: str
    epochs: int
    scored: bool = True
    """Whether assignments mean anything yet. An unscored stage is neither evaluated nor pruned."""


@dataclass(frozen=True)
class Moment:
    """Where training stands. Schedules depend on this alone, so they survive a restart."""

    stage: str
    progress: float
    """The share of the stage's steps that is done."""


class Method(nn.Module, ABC):
    """Networks, losses and read-outs. The loop, devices and checkpoints are not its concern."""

    Settings: ClassVar[type[TrainingSettings]]
    logged: ClassVar[tuple[str, ...]]
    """Every name that `forward` and `diagnose` can return; each becomes a column."""

    all_readouts: ClassVar[tuple[str, ...]]
    views: int = 2
    encoder: Encoder

    def __init__(self, settings: TrainingSettings, problem: Problem) -> None:
        super().__init__()
        self.problem = problem

    @abstractmethod
    def stages(self) -> list[Stage]: ...

    @abstractmethod
    def forward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        """Return named terms, each a mean over the batch's rows. `loss` is the one minimised."""

    def after_step(self, moment: Moment) -> None:
        """Update whatever the optimiser does not train."""

    @abstractmethod
    def embed(self, samples: Tensor) -> Outputs:
        """Return `embedding`, and whatever else the read-outs and diagnostics need."""

    @abstractmethod
    def readouts(self) -> list[str]:
        """The read-outs that are valid under these settings. The first gives the answer."""

    @abstractmethod
    def read_out(self, name: str, outputs: Outputs, seed: int) -> np.ndarray:
        """Assign each row of `outputs` to a cluster."""

    def diagnose(self, outputs: Outputs, seed: int) -> dict[str, float]:
        return {}
