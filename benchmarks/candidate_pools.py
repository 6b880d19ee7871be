"""The clusterings that `auto`'s listed trials give for a problem, cached on disk."""

import json
import pickle
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from orchestration.inputs.condition_input import ConditionInput
from orchestration.inputs.held_out import InMemory
from orchestration.inputs.loader import load_inputs
from search_spaces.loading import load_sweep
from training.core.dataset import Dataset
from training.learning.device_data import DeviceData
from training.learning.distributed import WorkerGroup
from training.learning.methods.classical import FitMethod
from training.selection.objectives import Validity
from training.trials.evaluator import Evaluator
from training.trials.recipe import Recipe

import auto_data
from auto_data import Data
from drawn_problems import (
    drawn_problem,
    problem_of_several_sets,
    problem_with_many_classes,
    resampled_problem,
)
from generated_problems import (
    generated_problem,
    problem_in_the_plane,
    problem_with_curves,
    problem_with_islands,
    problem_with_many_groups,
)

KINDS = {
    "generated": generated_problem,
    "drawn": drawn_problem,
    "islands": problem_with_islands,
    "resampled": resampled_problem,
    "plane": problem_in_the_plane,
    "many": problem_with_many_classes,
    "curves": problem_with_curves,
    "copies": problem_of_several_sets,
    "groups": problem_with_many_groups,
}


@dataclass
class CandidatePool:
    source: str
    """A real set's source, or a generated problem's family."""

    dataset: Dataset
    labels: np.ndarray
    candidates: dict[str, np.ndarray] = field(default_factory=dict)
    """By their settings."""

    @property
    def clusters(self) -> int:
        return int(self.labels.max()) + 1


def problem(name: str) -> tuple[str, Data]:
    """`name` is that of a real set, or one of KINDS and a number, such as `drawn 7`."""
    kind, _, number = name.partition(" ")
    if kind not in KINDS:
        return auto_data.source_of(name), auto_data.load(name)
    origin, data = KINDS[kind](np.random.default_rng([list(KINDS).index(kind), int(number)]))
    return auto_data.source_of(origin), data


def prepared(data: Data) -> ConditionInput:
    """Under an objective that needs none of the weights that are to be fitted."""
    overrides = {"data.path": "problem", "data.clusters": data.clusters, "objective": "modularity"}
    (loaded,) = load_inputs(load_sweep("auto", overrides), InMemory(data.views))
    return loaded


def candidate_pool(name: str, cache: Path) -> CandidatePool:
    """Only the trials that the cache lacks are run. The labels never reach them."""
    source, data = problem(name)
    loaded, file = prepared(data), cache / f"{name.replace('/', ' ')}.pickle"
    dataset = loaded.train.dataset
    dataset = replace(dataset, neighbours=Validity().neighbours(dataset))
    known = pickle.loads(file.read_bytes()) if file.exists() else {}
    pool = CandidatePool(source, dataset, data.labels)
    for space in (space for space in loaded.pool if issubclass(space.method_class, FitMethod)):
        for settings in map(space.settings, space.plan or space.first_draws):
            changed = settings.model_dump(exclude={"from_sample"}, exclude_defaults=True)
            key = json.dumps({"method": space.implementation, **changed}, sort_keys=True)
            if key not in known:
                seed = zlib.crc32(key.encode())
                recipe = Recipe(space.implementation, settings, data.clusters, "modularity", seed)
                known[key] = _assignments(recipe, dataset)
            pool.candidates[settings.model_dump_json()] = known[key].astype(int)
    cache.mkdir(parents=True, exist_ok=True)
    file.write_bytes(pickle.dumps(known))
    return pool


def _assignments(recipe: Recipe, dataset: Dataset) -> np.ndarray:
    rescale = dataset.rescalings.get(recipe.settings.preprocessing)
    data = DeviceData(dataset, torch.device("cpu")).rescaled(rescale)
    evaluator = Evaluator(recipe.build(dataset), data, WorkerGroup(), recipe.objective, recipe.seed)
    return evaluator.assignments(evaluator.training).astype(np.int16)
