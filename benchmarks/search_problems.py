"""The spaces and data on which searches are compared."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from orchestration.inputs.condition_input import ConditionInput
from orchestration.inputs.held_out import InMemory
from orchestration.inputs.loader import load_inputs
from search_spaces.loading import load_sweep
from search_spaces.sweep import Sweep

import auto_data
from usage import HERE

ROWS = 1200
RANDOM_BUDGET = 40
"""The objective to reach is the one that half of all random searches reach in so many trials."""


@dataclass(frozen=True)
class SearchProblem:
    """One method's space, from spaces/, on one data set."""

    method: str
    data: str
    is_held_out: bool
    """If so, no default may be chosen by it."""

    def __str__(self) -> str:
        return f"{self.method} on {self.data}"

    @property
    def curves_file(self) -> Path:
        return HERE / "curves" / f"{self.method}-{'held-out' if self.is_held_out else 'tuning'}.csv"

    @property
    def space_file(self) -> Path:
        return HERE / "spaces" / f"{self.method}.yaml"

    def sweep(self, **changes: object) -> Sweep:
        return load_sweep(self.space_file, self.overrides | changes)

    @property
    def overrides(self) -> dict[str, object]:
        return {"data.clusters": len(np.unique(self.given.labels))}

    @property
    def given(self) -> InMemory:
        return _first_rows(self.data)

    @property
    def prepared(self) -> ConditionInput:
        return _prepared(self)


PROBLEMS = (
    SearchProblem("concurl", "mfeat", is_held_out=False),
    SearchProblem("act", "CIFAR-10 features", is_held_out=False),
    SearchProblem("protocol", "Hdigit, long tail", is_held_out=False),
    SearchProblem("score", "CIFAR-10 features, long tail", is_held_out=False),
    SearchProblem("concurl", "sentences/stackoverflow", is_held_out=True),
    SearchProblem("act", "long_tail/coil20", is_held_out=True),
    SearchProblem("protocol", "Scene-15", is_held_out=True),
    SearchProblem("score", "long_tail/stackoverflow", is_held_out=True),
)


@cache
def _first_rows(name: str) -> InMemory:
    data = auto_data.load(name)
    return InMemory([view[:ROWS] for view in data.views], data.labels[:ROWS])


@cache
def _prepared(problem: SearchProblem) -> ConditionInput:
    return load_inputs(problem.sweep(), problem.given)[0]
