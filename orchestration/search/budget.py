"""Counts the time and the GPU time that a search spends, over all of its runs."""

import math
import time

from orchestration.cluster.rent import Rent
from orchestration.search.trial_log import TrialLog
from results.storage.manifest import Status
from results.tables.overview import device_seconds
from search_spaces.schema import Budget

STATUS_SECONDS = 10.0


class BudgetTracker:
    """Time and GPU time against the budget.

    GPU time is what trials have held, lost work included, or what was rented if that is more.
    """

    def __init__(self, budget: Budget, trial_log: TrialLog, concurrent: int = 1) -> None:
        self._budget = budget
        self._store = trial_log.store
        status = Status.read(trial_log.store)
        self._noted = time.monotonic()
        # It stands in for a status file that was lost.
        at_least = sum(row["seconds"] for row in trial_log.rows) / concurrent
        self._zero = self._noted - (status.seconds or at_least)
        self._reported_gpu_seconds = max(status.gpu_seconds, device_seconds(trial_log.rows, "gpu"))
        self._rented_gpu_seconds, self._rent = self._reported_gpu_seconds, Rent()
        self._working: dict[int, tuple[float, float]] = {}
        """When each trial's unreported work began, and its GPUs."""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._zero

    def start(self, trial: int, gpus: float) -> None:
        self._working.setdefault(trial, (time.monotonic(), gpus))

    def restart(self, trial: int, gpus: float) -> None:
        """Its last stretch has been charged, and the next begins now."""
        self._working[trial] = (time.monotonic(), gpus)

    def unreported(self, trial: int) -> float:
        """Seconds of work since the trial's last report."""
        return time.monotonic() - self._working[trial][0]

    def stop(self, trial: int) -> None:
        since, gpus = self._working.pop(trial, (0.0, 0.0))
        self.charge((time.monotonic() - since) * gpus)

    def charge(self, gpu_seconds: float) -> None:
        self._reported_gpu_seconds += gpu_seconds

    def pay(self, rent: Rent) -> None:
        self._rent = rent
        self._rented_gpu_seconds += rent.take()

    def seconds_left(self, gpus: float = 0.0) -> float:
        """How much longer the search may run, if it keeps this many GPUs busy."""
        left = math.inf
        if self._budget.minutes:
            left = 60 * self._budget.minutes - self.seconds
        if self._budget.gpu_hours:
            after_the_end = self._rent.gpus * self._rent.idle_seconds
            spare = 3600 * self._budget.gpu_hours - self._gpu_seconds - after_the_end
            gpus = max(gpus, self._rent.gpus)
            left = min(left, spare / gpus if gpus else math.inf if spare > 0 else 0.0)
        return left

    def note(self, *, always: bool = False) -> None:
        if always or time.monotonic() - self._noted >= STATUS_SECONDS:
            self._noted = time.monotonic()
            Status(seconds=self.seconds, gpu_seconds=self._gpu_seconds).write(self._store)

    @property
    def _gpu_seconds(self) -> float:
        now = time.monotonic()
        unreported = sum((now - since) * gpus for since, gpus in self._working.values())
        return max(self._reported_gpu_seconds + unreported, self._rented_gpu_seconds)
