"""Times training steps: consweep's own, and any other loop's."""

import time
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np
import torch

from training.core.dataset import Dataset
from training.learning.device_data import DeviceData
from training.learning.distributed import WorkerGroup
from training.registry import method_class
from training.trials.recipe import Recipe
from training.trials.trial import Trial, start_trial

Step = Callable[[], object]
CLUSTERS = 10
WARM_UP_STEPS = 3
STAGE_STEPS = 10_000


def new_trial(
    method: str, settings: dict, dataset: Dataset, device: torch.device, seed: int = 0
) -> Trial:
    checked = method_class(method).Settings.model_validate(settings)
    recipe = Recipe(method, checked, CLUSTERS, "agreement", seed)
    return start_trial(recipe, DeviceData(dataset, device), WorkerGroup(device=device))


def stepper(trial: Trial, stage_number: int = 0, *, fixed_batch: bool = False) -> Step:
    """The step of `Trial`'s own loop. With `fixed_batch`, the data costs nothing."""
    stage = trial.method.stages()[stage_number]
    batches, steps = trial.batches_for(stage), count()
    fixed = batches.batch(0) if fixed_batch else None

    def step() -> None:
        done = next(steps)
        trial.step(fixed or batches.batch(done), stage, done, STAGE_STEPS)

    return step


def endlessly(loader: torch.utils.data.DataLoader) -> Iterator:
    while True:
        yield from loader


def seconds_for(step: Step, steps: int, device: torch.device) -> float:
    def now() -> float:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return time.perf_counter()

    began = now()
    for _ in range(steps):
        step()
    return now() - began


def steps_a_second(step: Step, steps: int, device: torch.device, warm_up: int) -> float:
    seconds_for(step, warm_up, device)
    return steps / seconds_for(step, steps, device)


def rates_in_turns(steppers: list[Step], turns: int, steps: int, device: torch.device):
    """Steps a second. Taking turns gives each the same share of a machine's slow moments."""
    for step in steppers:
        seconds_for(step, WARM_UP_STEPS, device)
    seconds = [[seconds_for(step, steps, device) for step in steppers] for _ in range(turns)]
    return (turns * steps / np.sum(seconds, axis=0)).tolist()
