"""Trains a runner's trials in fused passes, for as long as that works."""

import math
from collections import defaultdict
from collections.abc import Sequence

from orchestration.errors import describe_error
from training.core.devices import is_out_of_memory
from training.learning.fusing.numbers import CannotFuse
from training.trials.pack import train_together
from training.trials.trial import Trial


class Fuser:
    """For one pack."""

    def __init__(self) -> None:
        self._most = math.inf
        self.why_alone: str | None = None

    def train(self, trials: Sequence[Trial], seconds: float) -> bool:
        """Return whether the trials are sound. If not, they are to be restored and given again."""
        passes = [] if self.why_alone else self._passes(trials)
        for together in passes:
            try:
                train_together(together, seconds / len(passes))
            except Exception as error:
                self._step_back(error, len(together))
                return False
        return True

    def _passes(self, trials: Sequence[Trial]) -> list[list[Trial]]:
        """Some may have come further before a restart, and a plug-in's stages may differ."""
        by_epoch: dict[object, list[list[Trial]]] = defaultdict(lambda: [[]])
        for trial in (trial for trial in trials if not trial.is_ahead and not trial.finished):
            passes = by_epoch[len(trial.history), *trial.schedule()]
            if len(passes[-1]) >= self._most:
                passes.append([])
            passes[-1].append(trial)
        return [together for passes in by_epoch.values() for together in passes if together[1:]]

    def _step_back(self, error: Exception, size: int) -> None:
        if is_out_of_memory(error):
            self._most = size // 2
            self.why_alone = "two do not fit in the memory" if self._most < 2 else None
        elif isinstance(error, CannotFuse):
            self.why_alone = str(error)
        else:
            self.why_alone = f"a fused step raised {describe_error(error).rstrip('.')}"
