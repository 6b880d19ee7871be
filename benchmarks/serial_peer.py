"""Runs a stored sweep's trials again in bare Optuna loops, each as far as it got.

Usage: python benchmarks/serial_peer.py OUT LOOPS

With as many loops as the sweep ran trials at a time, the cores are as busy as they were then.
"""

import json
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import optuna
import pandas as pd
import torch

from orchestration.inputs.held_out import InMemory
from orchestration.inputs.loader import load_inputs
from search_spaces.loading import load_sweep
from training.loop.allocator import keep_freed_memory
from training.loop.device_data import DeviceData
from training.loop.distributed import WorkerGroup
from training.loop.recipe import Recipe
from training.loop.trial import Trial


def loop(out: str, loops: int, number: int) -> None:
    keep_freed_memory()  # As in consweep's workers, or the loop would be the slower one.
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sweep, rows = load_sweep(f"{out}/sweep.yaml"), pd.read_parquet(f"{out}/trials")[number::loops]
    (space,), (loaded,) = sweep.spaces.values(), load_inputs(sweep, InMemory())
    # Only now, as in a sweep: the threads decide which of equally near samples are neighbours.
    torch.set_num_threads(round(rows["device_seconds"].sum() / rows["seconds"].sum()))
    data = DeviceData(loaded.train.dataset, torch.device("cpu"))
    recipe = partial(Recipe, space.implementation, clusters=loaded.clusters)

    def objective(asked: optuna.Trial) -> float:
        space.draw(asked)  # Optuna does its work, but the stored settings are used.
        row = rows.iloc[asked.number]
        settings = space.settings_class.model_validate(json.loads(row["settings"]))
        judged = {"objective": loaded.objective.name, "milestones": sweep.file.pruning.rungs}
        trial = Trial(recipe(settings, seed=int(row["seed"]), **judged), data, WorkerGroup())
        while len(trial.history) < row["epochs"]:
            trial.advance()
        if abs(trial.history[-1]["objective"] - row["objective"]) > 1e-6:
            raise RuntimeError(f"Trial {row['trial']} did not repeat the stored one.")
        print(f"Trial {row['trial']} {row['state']}", flush=True)
        return trial.history[-1]["objective"]

    optuna.create_study(direction="maximize").optimize(objective, n_trials=len(rows))


if __name__ == "__main__":
    folder, count = sys.argv[1], int(sys.argv[2])
    with ProcessPoolExecutor(count) as pool:
        list(pool.map(partial(loop, folder, count), range(count)))
