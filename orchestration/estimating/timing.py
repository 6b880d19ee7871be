"""Times a few steps and evaluations of one trial, in this process."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch

from training.learning.device_data import DeviceData
from training.learning.distributed import WorkerGroup
from training.learning.methods.base import Stage
from training.trials.evaluator import begin_evaluation
from training.trials.recipe import Recipe
from training.trials.trial import Trial, start_trial

WARM_STEPS, TIMED_STEPS = 2, 6


@dataclass(frozen=True)
class TimedEpoch:
    stage: str
    stage_progress: float
    seconds: float
    """With its evaluation, if it has one."""

    is_evaluated: bool


def timed_epochs(recipe: Recipe, data: DeviceData) -> list[TimedEpoch]:
    """What each epoch of the whole trial would take. A method that only fits is run whole."""
    group = WorkerGroup(device=data.device)
    trial = start_trial(recipe, data, group)
    if not isinstance(trial, Trial):
        return [TimedEpoch("fit", 1.0, _seconds(trial.advance, data.device), True)]
    training = {stage.name: _epoch_seconds(trial, stage, data) for stage in trial.method.stages()}
    seen = data.rescaled(data.dataset.rescalings.get(recipe.settings.preprocessing))

    def evaluation_seconds(is_final: bool) -> float:
        arguments = (trial.method, seen, group, recipe.objective, recipe.seed, is_final)
        return _seconds(lambda: begin_evaluation(*arguments)(), data.device)

    last, earlier = evaluation_seconds(True), evaluation_seconds(False)
    *plan, (last_stage, _, _) = trial.schedule()
    epochs = [
        TimedEpoch(stage, progress, training[stage] + is_evaluated * earlier, is_evaluated)
        for stage, progress, is_evaluated in plan
    ]
    return [*epochs, TimedEpoch(last_stage, 1.0, training[last_stage] + last, True)]


def _epoch_seconds(trial: Trial, stage: Stage, data: DeviceData) -> float:
    if not stage.optimisation:
        return 0.0
    trial.method.train()
    batches, steps = trial.batches_for(stage), WARM_STEPS + TIMED_STEPS

    def step_seconds(step: int) -> float:
        return _seconds(lambda: trial.step(batches.batch(step), stage, step, steps), data.device)

    seconds = [step_seconds(step) for step in range(steps)]
    return statistics.median(seconds[WARM_STEPS:]) * batches.steps_per_epoch


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    began = time.perf_counter()
    work()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - began
