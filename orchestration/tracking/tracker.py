"""The interface of an experiment tracker, and what it is sent."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from results.storage.store import Store
from results.tables.parquet import Row

_NOT_METRICS = ("trial", "condition", "epoch", "seed", "repeat_of")


@dataclass(frozen=True)
class TrialNews:
    """What one tracker has not yet been told of one trial."""

    key: str
    """The same after a resume, and unlike that of any other sweep's trial."""

    name: str
    settings: dict[str, Any]
    epochs: list[Row]
    ending: Row | None
    """Its row in `trials`, once it has one."""


class Tracker(ABC):
    """Keeps one run for each trial. It imports its library when it is made."""

    def __init__(self, store: Store, sweep_name: str) -> None:
        self._store = store
        self._sweep_name = sweep_name

    @property
    def destination(self) -> str | None:
        """If this changes, every trial is sent again."""
        return None

    @abstractmethod
    def send(self, news: TrialNews) -> None:
        """An earlier process may have begun the trial's run."""

    def close(self) -> None:  # noqa: B027 (most have nothing to close)
        """Runs that are still open belong to trials that a resumed sweep goes on with."""


def metrics_of(row: Row) -> dict[str, float]:
    return {
        name: float(value)
        for name, value in row.items()
        if isinstance(value, int | float) and math.isfinite(value)
        if name not in _NOT_METRICS and not name.startswith(("param_", "grid_"))
    }
