"""A trial of a method that only fits. It has no steps, so it is one evaluation."""

import math
from typing import Any

import numpy as np

from training.learning.device_data import DeviceData
from training.learning.distributed import WorkerGroup
from training.trials.evaluator import begin_evaluation
from training.trials.recipe import Recipe


class FitTrial:
    """Has what a runner needs of a Trial. It is over before its first checkpoint is due."""

    def __init__(self, recipe: Recipe, data: DeviceData, group: WorkerGroup) -> None:
        self._recipe = recipe
        self._data = data.rescaled(data.dataset.rescalings.get(recipe.settings.preprocessing))
        self._group = group
        self.method = recipe.build(data.dataset).to(group.device)
        self.history: list[dict[str, Any]] = []
        self.assignments: np.ndarray | None = None
        self.finished, self.progress = False, 0.0

    def advance(self, seconds: float = math.inf, spare_seconds: float = math.inf) -> None:
        objective, seed = self._recipe.objective, self._recipe.seed
        score = begin_evaluation(self.method, self._data, self._group, objective, seed, True)
        metrics, self.assignments = score() or ({}, None)
        self.history = [{"epoch": 1, "stage": "fit", "stage_progress": 1.0, **metrics}]
        self.finished, self.progress = True, 1.0
