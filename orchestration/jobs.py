"""What the driver and a trial's workers tell each other."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from results.tables import Row
from training.devices import is_out_of_memory
from training.methods import method_class
from training.objectives import Objective
from training.trial import Recipe

LONGEST_ERROR = 500
MEMORY_REMEDY = (
    "Lower batch_size, data.image_size or the networks' widths, or run fewer trials on the device."
)


class Job(BaseModel):
    """One trial to run. It is stored until the trial ends, so that a resumed sweep can go on."""

    trial: int
    condition: int
    role: Literal["search", "repeat"]
    repeat_of: int | None = None
    method: str
    """The entry's name under `methods`."""

    implementation: str
    seed: int
    parameters: dict[str, Any]
    """The searched settings."""

    settings: dict[str, Any]
    clusters: int
    objective: Objective
    milestones: tuple[float, ...] = ()

    @property
    def recipe(self) -> Recipe:
        settings = method_class(self.implementation).Settings.model_validate(self.settings)
        return Recipe(
            self.implementation, settings, self.clusters, self.objective, self.seed, self.milestones
        )

    @property
    def needs_gpu(self) -> bool:
        return method_class(self.implementation).needs_gpu(self.recipe.settings)


@dataclass(frozen=True)
class Report:
    """A trial's state after a stretch of training."""

    history: list[Row] = field(default_factory=list)
    progress: float = 0.0
    seconds: float = 0.0
    assignments: np.ndarray | None = None
    """Given if the latest epoch was evaluated."""

    stretch_seconds: float = 0.0
    """Of this stretch alone. Unlike `seconds`, their sum includes work that a restart lost."""

    out_of_time: bool = False
    error: str | None = None
    stop_cause: str | None = None
    """A fault of the machine and not of the trial. It stops the sweep, and the trial stays open."""

    left_workers_in_step: bool = True
    """False after an error that may have struck only some of the workers."""

    @property
    def is_last(self) -> bool:
        return self.progress == 1 or self.out_of_time or self.error is not None


def describe_error(error: BaseException) -> str:
    text = " ".join(str(error).split())[:LONGEST_ERROR]
    described = f"{type(error).__name__}: {text}" if text else type(error).__name__
    return f"{described} {MEMORY_REMEDY}" if is_out_of_memory(error) else described
