"""What the trials of one condition are given."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from orchestration.earlier import KeptHint
from search_spaces.space import Space
from training.answer.hints.labels import Hints
from training.clustering.structure import Evidence
from training.core.dataset import Dataset, Problem
from training.data.description import Description
from training.data.prepare.preparation import Split
from training.data.prepare.preprocessing import Preprocessing
from training.data.source import Source
from training.networks.pretrained import FrozenEncoder
from training.registry import task_of
from training.selection.objectives import OBJECTIVES, Objective


@dataclass(frozen=True)
class ConditionInput:
    """One condition's prepared splits, with the objective, K and methods that suit them."""

    preprocessing: Preprocessing
    description: Description
    train: Split
    held_out: dict[str, Split] = field(default_factory=dict)
    """Any of `validation`, `test`, `transfer_train` and `transfer`."""

    is_carved: bool = False
    """Whether the validation rows come from the same input as the training rows."""

    pretrained: Sequence[FrozenEncoder] = field(default_factory=list)
    objective: Objective = OBJECTIVES["modularity"]
    clusters: int = 2
    evidence: list[Evidence] = field(default_factory=list)
    pool: list[Space] = field(default_factory=list)
    """The entries under `methods` that are for this data."""

    needs_graph: bool = False
    kept_hints: list[KeptHint] = field(default_factory=list)
    source: Source | None = None
    """The training data as it was opened. Only the driver has it. A structured task has none."""

    @property
    def samples(self) -> np.ndarray:
        """The training samples' positions in `source`."""
        assert self.source is not None
        return np.searchsorted(self.source.rows, self.train.rows)

    @property
    def chosen_evidence(self) -> Evidence | None:
        return next((each for each in self.evidence if each.clusters == self.clusters), None)

    @cached_property
    def hints(self) -> Hints | None:
        rows, labels = [h.sample for h in self.kept_hints], [h.meaning for h in self.kept_hints]
        return Hints.of(rows, labels) if rows else None

    def with_hints(self, hints: list[KeptHint], origin: str) -> "ConditionInput":
        hinted = replace(self, kept_hints=hints)
        facts = [fact for fact in self.description.facts if fact[0] != "Hints"]
        self.description.facts = facts + ([("Hints", f"{hinted.hints}, {origin}")] if hints else [])
        return hinted

    def problem_for(self, space: Space) -> Problem:
        labelled_only = task_of(space.method_class).trains_on_labels
        return self.train.dataset.problem(self.clusters, labelled_only=labelled_only)

    def takes(self, space: Space) -> bool:
        return space.is_for(self.problem_for(space))

    def holding(self, dataset: Dataset) -> "ConditionInput":
        return replace(self, train=replace(self.train, dataset=dataset))

    def with_graphs(self) -> "ConditionInput":
        shared = ("rescalings", "suited_rescalings", "sizes")
        of_training = {name: getattr(self.train.dataset, name) for name in shared}
        splits = {name: split for name, split in self.held_out.items() if name == "test"}
        for name, split in {**splits, "train": self.train}.items():
            alike = split if name == "train" else split.changing(**of_training)
            if alike.dataset.neighbours is None:
                alike = alike.changing(neighbours=self.objective.neighbours(alike.dataset))
            splits[name] = alike
        return replace(self, train=splits.pop("train"), held_out=self.held_out | splits)
