"""The interface between the driver and whatever runs its trials."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack

import torch

from orchestration.answering.finished_trials import FinishedTrials
from orchestration.answering.stage import answer_on
from orchestration.inputs.condition_input import ConditionInput
from orchestration.progress import ProgressCallback
from orchestration.revisions.answer import Answer
from orchestration.search.scheduler import Scheduler
from results.storage.store import Store
from search_spaces.sweep import Sweep
from training.core.devices import best_device
from training.data.prepare.feature_executor import FeatureExecutor


class Executor(ExitStack, ABC):
    """Runs the scheduler's trial specs and gives it their updates. It is a context manager.

    By default, the heavy work before and after the trials is done in this process.
    """

    def __init__(self, sweep: Sweep, callback: ProgressCallback) -> None:
        super().__init__()
        self._sweep = sweep
        self._callback = callback
        self._device = torch.device("cpu") if sweep.file.resources.gpus == 0 else best_device()
        self.features = FeatureExecutor(self._device)

    def check_store(self, store: Store) -> None:
        """Raise OutputError if the trials could not use it."""

    @abstractmethod
    def run_trials(
        self,
        scheduler: Scheduler,
        inputs: list[ConditionInput],
        store: Store,
        check_lease: Callable[[], None],
    ) -> None:
        """Start the scheduler, and return when it has no trial left. Call `check_lease` often."""

    def run_ensemble(self, trials: FinishedTrials, inputs: list[ConditionInput]) -> Answer:
        return answer_on(self._device, trials.dataset, trials)
