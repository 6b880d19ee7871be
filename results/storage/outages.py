"""Waits for remote storage to come back."""

import time
from collections.abc import Callable
from typing import TypeVar

from training.core.atomic_files import DiskFull

Answer = TypeVar("Answer")

PAUSE_SECONDS = 1.0


class RetryPolicy:
    """Retries a storage operation until the storage has been down for `seconds`."""

    def __init__(self, seconds: float = 0.0) -> None:
        self._seconds = seconds
        # Shared by all operations, so that tidying up after a long outage does not wait anew.
        self._down_since: float | None = None

    def __call__(self, operation: Callable[[], Answer]) -> Answer:
        while True:
            try:
                answer = operation()
            except OSError as error:
                if isinstance(error, FileNotFoundError | DiskFull) or "ACCESS_DENIED" in str(error):
                    self._down_since = None
                    raise
                # Another thread's success may clear the attribute at any moment.
                self._down_since = since = self._down_since or time.monotonic()
                if time.monotonic() - since >= self._seconds:
                    raise
                time.sleep(PAUSE_SECONDS)
            else:
                self._down_since = None
                return answer
