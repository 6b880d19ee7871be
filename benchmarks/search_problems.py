"""The spaces and data on which portfolios are made and searches are compared."""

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

ROWS = 800
DRAWS = 100
RANDOM_BUDGET = 40
"""The objective to reach is the one that half of all random searches reach in so many trials."""

METHODS = ("concurl", "act", "protocol", "score")
TUNING_SETS = (
    *("Hdigit, long tail", "CIFAR-10 features, long tail", "long_tail/pendigits"),
    *("long_tail/segmentation", "sentences/snippets", "tables/optdigits"),
)


@dataclass(frozen=True)
class SearchProblem:
    """One method's space, from spaces/, on one data set."""

    method: str
    data: str

    def __str__(self) -> str:
        return f"{self.method} on {self.data}"

    @property
    def curves_file(self) -> Path:
        name = "".join(letter if letter.isalnum() else "-" for letter in self.data.lower())
        return HERE / "curves" / f"{self.method}-{name.replace('--', '-')}.parquet"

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
        return _rows(self.data, 0)

    @property
    def later_rows(self) -> InMemory:
        """A test split."""
        return _rows(self.data, ROWS)

    @property
    def objective(self) -> dict[str, str]:
        return {"objective": "balanced_acc" if self.method == "score" else "validity"}

    @property
    def prepared(self) -> ConditionInput:
        return _prepared(self)


HELD_OUT = (
    SearchProblem("concurl", "long_tail/stackoverflow"),
    SearchProblem("act", "long_tail/coil20"),
    SearchProblem("protocol", "long_tail/wireless"),
    SearchProblem("score", "long_tail/stackoverflow"),
    SearchProblem("concurl", "tables/date_fruit"),
    SearchProblem("act", "sentences/stackoverflow"),
    SearchProblem("protocol", "tables/coil20"),
    SearchProblem("score", "tables/date_fruit"),
)
"""No default and no portfolio may be chosen by these."""


def tuning_problems(method: str) -> list[SearchProblem]:
    return [SearchProblem(method, data) for data in TUNING_SETS]


@cache
def _rows(name: str, first: int) -> InMemory:
    data = auto_data.load(name)
    return InMemory([view[first:][:ROWS] for view in data.views], data.labels[first:][:ROWS])


@cache
def _prepared(problem: SearchProblem) -> ConditionInput:
    return load_inputs(problem.sweep(), problem.given)[0]
