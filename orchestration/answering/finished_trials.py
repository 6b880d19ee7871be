"""Brings a condition's finished trials back from the store."""

import hashlib
import json
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import safetensors.torch
import torch

from orchestration.inputs.condition_input import ConditionInput
from orchestration.search.spec import TrialSpec
from orchestration.search.trial_log import TrialLog
from results.storage import layout
from results.storage.manifest import Revision
from results.tables.parquet import Row
from results.tables.ranking import candidates
from search_spaces.sweep import Condition
from training.clustering.ensembles import Ensemble
from training.core.dataset import Dataset
from training.learning.device_data import DeviceData
from training.learning.distributed import WorkerGroup
from training.learning.methods.base import BaseMethod, Outputs
from training.learning.methods.classical import FitMethod
from training.networks.precision import Precision
from training.selection.observation import Observer
from training.trials.evaluator import Evaluator


@dataclass(frozen=True)
class FinishedTrials:
    """One condition's TrialPool: it reads the trials' assignments, and runs their networks."""

    condition: Condition
    data: ConditionInput
    trial_log: TrialLog
    max_members: int
    is_round_of_hints: bool = False
    """If so, only the hints are new, and the data may lack its neighbour graph."""

    device: torch.device = torch.device("cpu")  # noqa: RUF009 (immutable)

    @cached_property
    def ranked(self) -> list[Row]:
        return candidates(self.trial_log.rows_of(self.condition.number))

    @property
    def dataset(self) -> Dataset:
        return self.data.train.dataset

    @property
    def clusters(self) -> int:
        return self.data.clusters

    @property
    def revision(self) -> Revision:
        """As it stood before this run."""
        return self.trial_log.manifest.conditions[self.condition.number].revision

    @cached_property
    def fingerprint(self) -> str:
        """Of all that the answer depends on, apart from what the user has said."""
        trials = [
            (r["trial"], r["objective"]) for r in self.trial_log.rows_of(self.condition.number)
        ]
        facts = [sorted(trials), self.max_members, self.data.train.ids.to_pylist()]
        content = json.dumps(facts).encode() + self.data.train.rows.tobytes()
        return hashlib.sha256(content).hexdigest()[:16]

    def lead_of(self, ensemble: Ensemble) -> Row:
        """The first member whose network can still be had."""
        winner = ensemble.winner or ensemble.members[0]
        return next(filter(self.can_restore, ensemble.members), winner)

    def assignments(self, row: Row) -> np.ndarray:
        return self.trial_log.tables.read_trial("assignments", row["trial"])["cluster"].to_numpy()

    def has_weights(self, row: Row) -> bool:
        return self.trial_log.store.exists(layout.weights_file(row["trial"]))

    def can_restore(self, row: Row) -> bool:
        kind = self.condition.spaces[row["method"]].method_class
        return issubclass(kind, FitMethod) or self.has_weights(row)

    def method(self, row: Row) -> BaseMethod:
        space, objective = self.condition.spaces[row["method"]], self.data.objective.name
        method = TrialSpec.of_row(row, space, self.clusters, objective).recipe.build(self.dataset)
        if not isinstance(method, FitMethod) or self.has_weights(row):  # Else its seed decides.
            stored = self.trial_log.store.read(layout.weights_file(row["trial"]))
            method.load_state_dict(safetensors.torch.load(stored))
        return method.to(self.device)

    def rescale(self, row: Row) -> Any:
        name = json.loads(row["settings"])["preprocessing"]
        return deepcopy(self.dataset.rescalings.get(name))

    def outputs(self, row: Row, dataset: Dataset) -> Outputs:
        return self._observer(row).outputs(self._seen_by(row, dataset))

    def probabilities(self, row: Row, dataset: Dataset) -> np.ndarray:
        found = np.empty((len(dataset), self.data.clusters), np.float32)
        for rows, outputs in self._observer(row).blocks(self._seen_by(row, dataset)):
            found[rows] = outputs["probabilities"].numpy()
        return found

    def test_scores(self, row: Row, test: Dataset) -> Row:
        training, group = (
            self._seen_by(row, self.dataset),
            WorkerGroup(device=self.device),
        )
        evaluator = Evaluator(
            self.method(row), training, group, self.data.objective.name, row["seed"]
        )
        return evaluator.scores(evaluator.observe(self._seen_by(row, test)))

    def transfer_scores(self, row: Row, fitted: Dataset, scored: Dataset) -> Row:
        """Fit probes to the frozen encoder's features of another data set."""
        training, group = self._seen_by(row, fitted), WorkerGroup(device=self.device)
        evaluator = Evaluator(self.method(row), training, group, "knn_acc", row["seed"])
        return evaluator.probe(evaluator.observe(self._seen_by(row, scored)))

    def _observer(self, row: Row) -> Observer:
        method = self.method(row)
        precision = Precision(method.settings.precision, self.device, self.dataset.kind)
        return Observer(method, precision, WorkerGroup(device=self.device))

    def _seen_by(self, row: Row, dataset: Dataset) -> DeviceData:
        return DeviceData(dataset, self.device).rescaled(self.rescale(row))
