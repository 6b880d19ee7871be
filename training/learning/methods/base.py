"""The interface of a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from training.clustering.kmeans import fit_kmeans
from training.core.dataset import Problem
from training.core.settings import MethodSettings, TrainingSettings
from training.learning.batches import Batch
from training.learning.optimisation import Optimisation
from training.networks.encoders import Encoder

Outputs = dict[str, Tensor]
"""Named results of a method's networks, with one row per sample."""

Reader = Callable[[Outputs], np.ndarray]
"""Gives each row its cluster or class."""


@dataclass(frozen=True)
class Stage:
    """A run of epochs with one optimiser, number of views and augmentation."""

    name: str
    epochs: int
    optimisation: Optimisation | None
    """None if nothing is trained."""

    views: int = 2
    """Augmented views of each sample in a batch."""

    scored: bool = True
    """Whether trials can be told apart yet. An unscored stage is neither evaluated nor pruned."""

    augmenting: TrainingSettings | None = None
    """Settings for the augmentation, if they differ from the method's."""


@dataclass(frozen=True)
class Moment:
    """Where training stands. Schedules depend on this alone, so they survive a restart."""

    stage: str
    progress: float
    """The share of the stage's steps that is done."""


class BaseMethod(nn.Module, ABC):
    """An encoder and its read-outs: all that evaluation and the ensemble ask of a method."""

    Settings: ClassVar[type[MethodSettings]] = MethodSettings
    task_name: ClassVar[str] = "cluster"
    """A key of TASKS. The next two are plug-ins' short ways to say `classify` and `represent`."""

    classifies: ClassVar[bool] = False
    learns_features: ClassVar[bool] = False
    logged: ClassVar[tuple[str, ...]] = ()
    """Every name but `loss` that `forward` and `diagnose` can return; each becomes a column."""

    all_readouts: ClassVar[tuple[str, ...]] = ("kmeans",)
    encoder: Encoder

    def __init__(self, settings: Any, problem: Problem) -> None:
        super().__init__()
        self.settings: MethodSettings = settings
        self.problem = problem

    @classmethod
    def task_key(cls) -> str:
        short = "classify" if cls.classifies else "represent" if cls.learns_features else None
        return short or cls.task_name

    def embed(self, samples: Tensor) -> Outputs:
        """Return `embedding`, and whatever else the read-outs and diagnostics need.

        Probes use `features` if it is there, and otherwise `embedding`.
        """
        return {"embedding": self.encoder(samples).float()}

    def readouts(self) -> list[str]:
        """The read-outs that are valid under these settings. The first gives the answer."""
        return list(self.all_readouts)

    def reader(self, name: str, training: Outputs, seed: int) -> Reader:
        """Fit the read-out `name` to the outputs for the training rows."""
        if self.task_key() == "classify":
            return lambda outputs: outputs["probabilities"].argmax(dim=1).numpy()
        embeddings, restarts = training["embedding"].numpy(), self.settings.restarts
        assign = fit_kmeans(embeddings, self.problem.clusters, seed, restarts)
        return lambda outputs: assign(outputs["embedding"].numpy())

    def diagnose(self, outputs: Outputs, seed: int) -> dict[str, float]:
        return {}


class Method(BaseMethod):
    """A method that trains: its networks and losses. The loop and devices are not its concern.

    A subclass sets `encoder` and writes `forward`. By default it has one stage, and its clusters
    are those of k-means on the encoder's features. State must be parameters or buffers.
    """

    Settings: ClassVar[type[TrainingSettings]] = TrainingSettings
    can_be_fused: ClassVar[bool] = True
    """False if a step draws random numbers, reads a tensor's value or has shapes that vary."""

    settings: TrainingSettings

    def stages(self) -> list[Stage]:
        epochs = self.settings.epochs_for(self.problem)
        return [Stage("train", epochs, Optimisation.of(self.settings))]

    def own_rates(self) -> dict[nn.Parameter, float]:
        """Parameters whose learning rate is not the stage's."""
        # The rate that suits new layers would wipe out what a pretrained encoder knows.
        pretrained = self.encoder.parameters() if self.settings.finetune else ()
        return dict.fromkeys(pretrained, self.settings.finetune_rate)

    @abstractmethod
    def forward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        """Return named numbers, of which `loss` is minimised.

        Each is a mean over this worker's rows, or is computed on the gathered global batch.
        """

    def after_step(self, batch: Batch, moment: Moment) -> None:
        """Update whatever the optimiser does not train. Gradients are off."""
