"""What a running sweep tells whoever is watching."""

from dataclasses import dataclass

from results.tables.parquet import Row
from training.data.description import Description


@dataclass(frozen=True)
class TrialProgress:
    trial: int
    progress: float
    objective: float | None


@dataclass(frozen=True)
class SearchProgress:
    """A snapshot of the search, for the progress display."""

    finished: list[Row]
    total: int
    running: list[TrialProgress]
    seconds_left: float | None
    lost_workers: int = 0
    shortage: str | None = None
    """What is waited for, if the cluster's live nodes cannot hold the running trials."""


class ProgressCallback:
    """Receives a sweep's progress. This base class shows nothing."""

    def working(self, task: str, done: int = 0, total: int | None = None) -> None: ...

    def read(self, description: Description) -> None: ...

    def note(self, text: str) -> None: ...

    def searching(self, progress: SearchProgress) -> None: ...
