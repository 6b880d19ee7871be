"""The GPU time that an autoscaling cluster is paid for: starting, busy or idle."""

import time


class Rent:
    def __init__(self, idle_seconds: float = 0.0) -> None:
        self.idle_seconds = idle_seconds
        """How long a node stays after its last work."""
        self.gpus = 0.0
        self._since, self._gpu_seconds = time.monotonic(), 0.0

    def note(self, gpus: float) -> None:
        """So many are paid for from now on."""
        now = time.monotonic()
        self._gpu_seconds += self.gpus * (now - self._since)
        self._since, self.gpus = now, gpus

    def take(self) -> float:
        """The GPU-seconds since the last call."""
        self.note(self.gpus)
        taken, self._gpu_seconds = self._gpu_seconds, 0.0
        return taken
