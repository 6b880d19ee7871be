"""A step of eight trials of the `concurl` preset, fused and alone: its operations or its time.

Usage: python benchmarks/fused_steps.py operations|seconds|profile

`operations` counts kernels on the tests' pretend GPU. `seconds` takes a real GPU if there is one.
None needs Ray or any data.
"""

import json
import math
import os
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import torch

from training.core.dataset import Dataset
from training.core.devices import best_device
from training.core.neighbours.exact import nearest_neighbours
from training.trials.pack import train_together
from training.trials.trial import Trial

from stepping import new_trial

TESTS = Path(__file__).resolve().parent.parent / "tests"
TRIALS, STEPS, BATCH, FEATURES = 8, 32, 128, 384
SHAPES = list(product(("projection", "diagonal"), ("sinkhorn", "partial")))
KINDS = {
    "matrix products": "mm$",
    "copies": "copy_|fill_|zero_|cat$|index",
    "other arithmetic": "^aten::",
    "autograd and the optimiser's Python": "",
}


def preset_trials(transform: str, transport: str, device: torch.device) -> list[Trial]:
    """Drawn from the preset's ranges. An epoch has STEPS steps, and is not scored."""
    random = np.random.default_rng(0)
    x = random.normal(size=(STEPS * BATCH, FEATURES)).astype(np.float32)
    dataset = Dataset(x, neighbours=nearest_neighbours(x))
    shared = {"hidden_dim": 128, "embedding_dim": 64, "epochs": 100, "eval_every": 100}
    shared |= {"transform": transform, "transport": transport}
    drawn = (
        {
            "num_transforms": int(random.integers(10, 101)),
            "projection_dim": int(random.choice([8, 16, 32])),
            "w_cluster": 4 ** random.uniform(-1, 1),
            "w_consensus": 4 ** random.uniform(-1, 1),
            "learning_rate": 10 ** random.uniform(-3, -2),
        }
        for _ in range(TRIALS)
    )
    return [new_trial("concurl", shared | own, dataset, device, n) for n, own in enumerate(drawn)]


def an_epoch(trials: list[Trial], way: str) -> None:
    if way == "fused":
        train_together(trials, 0)
    for trial in trials:
        trial.advance(0)


def cost_of_a_step(trials: list[Trial], meter: Callable[[], float]) -> dict[str, float]:
    """For one trial: the least of a few epochs, stacking included."""
    costs = {"alone": math.inf, "fused": math.inf}
    for way in [*costs] * 2:
        before = meter()
        an_epoch(trials, way)
        costs[way] = min(costs[way], (meter() - before) / STEPS / len(trials))
    return costs


def ratios(meter: Callable[[], float], device: torch.device) -> float:
    """Alone over fused, as the geometric mean over the preset's shapes."""
    found = []
    for shape in SHAPES:
        costs = cost_of_a_step(preset_trials(*shape, device), meter)
        found.append(costs["alone"] / costs["fused"])
        print(*shape, json.dumps({way: float(f"{c:.3g}") for way, c in costs.items()}), flush=True)
    return float(np.exp(np.log(found).mean()))


def operations() -> dict[str, float]:
    """In a process of its own, since the pretend GPU cannot be undone."""
    sys.path.append(str(TESTS))
    import pretend_gpu

    command, environment = (sys.executable, __file__, "count"), pretend_gpu.environment()
    output = subprocess.check_output(command, env=os.environ | environment, text=True)
    print(output, end="")
    return json.loads(output.splitlines()[-1])


def count() -> dict[str, float]:
    from pretend_gpu.memory import DEVICE, card

    def kernels() -> int:
        return sum(n for name, n in card.operations.items() if not name.startswith("empty"))

    return {"operations_vs_alone": ratios(kernels, DEVICE)}


def seconds() -> dict[str, float]:
    """An epoch ends by reading its losses, so a GPU has finished too."""
    return {"steps_vs_alone": ratios(time.perf_counter, best_device())}


def profile() -> dict[str, dict[str, float]]:
    """Milliseconds of CPU for one trial's step, by the kind of operation, over the four shapes."""
    spent: dict[str, Counter[str]] = {"alone": Counter(), "fused": Counter()}
    for shape, way in product(SHAPES, spent):
        trials = preset_trials(*shape, torch.device("cpu"))
        an_epoch(trials, way)
        with torch.profiler.profile() as profiler:
            an_epoch(trials, way)
        for event in profiler.key_averages():
            kind = next(kind for kind, names in KINDS.items() if re.search(names, event.key))
            spent[way][kind] += event.self_cpu_time_total / 1000 / STEPS / TRIALS / len(SHAPES)
    return {way: {kind: round(own[kind], 1) for kind in KINDS} for way, own in spent.items()}


if __name__ == "__main__":
    measures = {each.__name__: each for each in (operations, count, seconds, profile)}
    print(json.dumps(measures[sys.argv[1]]()))
