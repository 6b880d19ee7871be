"""A stored sweep's trials, for a peer to run again with their seeds, as far as each got."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
import torch

from orchestration.inputs.held_out import InMemory
from orchestration.inputs.loader import load_inputs
from search_spaces.loading import load_sweep
from search_spaces.space import Space
from training.core.dataset import Dataset
from training.learning.device_data import DeviceData
from training.learning.distributed import WorkerGroup
from training.trials.recipe import Recipe
from training.trials.trial import Trial


@dataclass(frozen=True)
class StoredTrial:
    number: int
    state: str
    recipe: Recipe
    epochs: int
    objective: float

    def repeat(self, data: DeviceData) -> Iterator[float]:
        """Yield each evaluation's objective."""
        torch.set_num_threads(1)
        trial = Trial(self.recipe, data, WorkerGroup())
        while len(trial.history) < self.epochs:
            trial.advance()
            yield trial.history[-1]["objective"]
        if abs(trial.history[-1]["objective"] - self.objective) > 1e-6:
            raise RuntimeError(f"Trial {self.number} did not repeat the stored one.")


def stored_trials(out: str) -> tuple[Space, Dataset, list[StoredTrial]]:
    sweep, rows = load_sweep(f"{out}/sweep.yaml"), pd.read_parquet(f"{out}/trials")
    (space,), (loaded,) = sweep.spaces.values(), load_inputs(sweep, InMemory())
    judged = {"objective": loaded.objective.name, "milestones": sweep.file.pruning.rungs}
    trials = []
    for row in rows.sort_values("trial").itertuples():
        settings = space.settings_class.model_validate(json.loads(row.settings))
        recipe = Recipe(space.implementation, settings, loaded.clusters, seed=row.seed, **judged)
        trials.append(StoredTrial(row.trial, row.state, recipe, row.epochs, row.objective))
    return space, loaded.train.dataset, trials
