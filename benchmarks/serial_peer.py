"""Runs a stored sweep's trials again in a bare Optuna loop, each as far as it got.

Usage: python benchmarks/serial_peer.py OUT
"""

import json
import sys
from functools import partial

import optuna
import pandas as pd
import torch

from orchestration.held_out import InMemory
from orchestration.inputs import InputLoader
from orchestration.progress import Watcher
from search_spaces.loading import load_sweep
from training.allocator import keep_freed_memory
from training.device_data import DeviceData
from training.distributed import Team
from training.trial import Recipe, Trial


def main(out: str) -> None:
    keep_freed_memory()  # As in consweep's workers, or the loop would be the slower one.
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sweep, rows = load_sweep(f"{out}/sweep.yaml"), pd.read_parquet(f"{out}/trials")
    (condition,), (space,) = sweep.conditions, sweep.spaces.values()
    loaded = InputLoader(sweep, InMemory(), Watcher(), may_pick_pretrained=False).load(condition)
    data = DeviceData(loaded.train.dataset, torch.device("cpu"))
    recipe = partial(Recipe, space.implementation, clusters=loaded.clusters)

    def objective(asked: optuna.Trial) -> float:
        space.draw(asked)  # Optuna does its work, but the stored settings are used.
        row = rows.iloc[asked.number]
        settings = space.settings_class.model_validate(json.loads(row["settings"]))
        judged = {"objective": loaded.objective, "milestones": sweep.file.pruning.rungs}
        trial = Trial(recipe(settings, seed=int(row["seed"]), **judged), data, Team())
        while len(trial.history) < row["epochs"]:
            trial.advance()
        if abs(trial.history[-1]["objective"] - row["objective"]) > 1e-6:
            raise RuntimeError(f"Trial {asked.number} did not repeat the stored one.")
        print(f"Trial {asked.number} {row['state']}", flush=True)
        return trial.history[-1]["objective"]

    optuna.create_study(direction="maximize").optimize(objective, n_trials=len(rows))


if __name__ == "__main__":
    main(sys.argv[1])
