"""What the driver and a trial's workers tell each other."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from orchestration.search.steering import Steering
from results.tables.parquet import Row
from search_spaces.space import Space
from training.migrations.settings import upgraded_settings
from training.registry import method_class
from training.trials.recipe import Recipe


class TrialSpec(BaseModel):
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
    objective: str
    milestones: tuple[float, ...] = ()
    further_scores: tuple[str, ...] = ()
    """Label-free objectives by which its last assignments are scored too."""

    steering: Steering = Steering()

    @classmethod
    def of_row(cls, row: Row, space: Space, clusters: int, objective: str) -> "TrialSpec":
        """The trial that a row of the `trials` table records."""
        settings = json.loads(row["settings"])
        # A setting that was fixed then has no column. A column has the value as it was drawn.
        columns = {name: row.get(f"param_{name}") for name in space.search}
        drawn = {name: value for name, value in columns.items() if value is not None}
        return cls(
            **{name: row[name] for name in ("trial", "condition", "role", "repeat_of", "seed")},
            method=space.method,
            implementation=space.implementation,
            parameters=space.drawn_from({**space.defaults, **settings, **drawn}),
            settings=settings,
            clusters=clusters,
            objective=objective,
        )

    @property
    def recipe(self) -> Recipe:
        # A record may hold loop settings that a method which only fits ignores.
        kind = method_class(self.implementation).Settings
        settings = kind.model_validate(upgraded_settings(kind, self.settings), extra="ignore")
        return Recipe(
            self.implementation, settings, self.clusters, self.objective, self.seed, self.milestones
        )


@dataclass(frozen=True)
class TrialUpdate:
    """A trial's state after a stretch of training."""

    history: list[Row] = field(default_factory=list)
    progress: float = 0.0
    seconds: float = 0.0
    assignments: np.ndarray | None = None
    """Given if the latest epoch was evaluated."""

    cpu_seconds: float = 0.0
    """Of the leader's process."""

    parameters: int | None = None
    """The encoder's weights."""

    stretch_seconds: float = 0.0
    """Of this stretch alone. Unlike `seconds`, their sum includes work that a restart lost."""

    out_of_time: bool = False
    error: str | None = None
    traceback: str | None = None
    stop_cause: str | None = None
    """A fault of the machine and not of the trial. It stops the sweep, and the trial stays open."""

    left_workers_in_step: bool = True
    """False after an error that may have struck only some of the workers."""

    why_alone: str | None = None
    """Given if it was sent in a pack that could not be fused."""

    @property
    def objective(self) -> float | None:
        """The latest."""
        return next((row["objective"] for row in self.history[::-1] if "objective" in row), None)

    @property
    def is_last(self) -> bool:
        return self.progress == 1 or self.out_of_time or self.error is not None
