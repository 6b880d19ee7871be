"""Counts the time and the GPU time that a search spends, over all of its runs."""

import math
import time

from orchestration.ledger import Ledger
from results.manifest import Status
from results.overview import device_seconds
from search_spaces.schema import Budget

STATUS_SECONDS = 10.0


class Meter:
    """GPU time is that of trials at work. Waiting for a node costs none, and lost work does."""

    def __init__(self, budget: Budget, ledger: Ledger, gpus_per_trial: float = 0.0) -> None:
        self._budget = budget
        self._store = ledger.store
        self._gpus_per_trial = gpus_per_trial
        status = Status.read(ledger.store)
        self._noted = time.monotonic()
        self._zero = self._noted - status.seconds
        self._reported_gpu_seconds = max(status.gpu_seconds, device_seconds(ledger.rows, "gpu"))
        self._working_since: dict[int, float] = {}

    def add(self, trial: int, seconds: float) -> None:
        """Count a stretch of a trial's work, and take it that the next begins now."""
        self._reported_gpu_seconds += seconds * self._gpus_per_trial
        self._working_since[trial] = time.monotonic()

    def stop(self, trial: int) -> None:
        if (since := self._working_since.pop(trial, None)) is not None:
            self._reported_gpu_seconds += (time.monotonic() - since) * self._gpus_per_trial

    def is_working(self, trial: int) -> bool:
        return trial in self._working_since

    def seconds_left(self, trials: int) -> float:
        """How much longer the search may run, if it keeps this many trials busy."""
        left = math.inf
        if self._budget.minutes:
            left = 60 * self._budget.minutes - (time.monotonic() - self._zero)
        if self._budget.gpu_hours:
            spare = 3600 * self._budget.gpu_hours - self._gpu_seconds
            gpus = max(1, trials) * self._gpus_per_trial
            left = min(left, spare / gpus if gpus else math.copysign(math.inf, spare))
        return left

    def note(self, *, always: bool = False) -> None:
        if always or time.monotonic() - self._noted >= STATUS_SECONDS:
            self._noted = time.monotonic()
            seconds = self._noted - self._zero
            Status(seconds=seconds, gpu_seconds=self._gpu_seconds).write(self._store)

    @property
    def _gpu_seconds(self) -> float:
        unreported = sum(time.monotonic() - since for since in self._working_since.values())
        return self._reported_gpu_seconds + unreported * self._gpus_per_trial
