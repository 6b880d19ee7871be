"""Brings a condition's finished trials back from the store."""

import json
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import safetensors.torch
import torch

from orchestration.inputs import ConditionInput
from orchestration.ledger import Ledger
from results import layout
from results.tables import Row
from search_spaces.sweep import Condition
from training.data.dataset import Dataset
from training.device_data import DeviceData
from training.distributed import Team
from training.evaluation import Judge
from training.methods.base import Method
from training.observation import Observer
from training.precision import Precision
from training.rescaling import Rescale
from training.trial import Recipe


@dataclass(frozen=True)
class FinishedTrials:
    """A trial is known by its row in `trials`."""

    condition: Condition
    data: ConditionInput
    ledger: Ledger
    device: torch.device

    def repeats_of(self, winner: Row) -> list[Row]:
        repeats = (row for row in self.ledger.rows if row["repeat_of"] == winner["trial"])
        return [row for row in repeats if row["state"] == "complete"]

    def assignments(self, row: Row) -> np.ndarray:
        return self.ledger.tables.read_trial("assignments", row["trial"])["cluster"].to_numpy()

    def has_weights(self, row: Row) -> bool:
        return self.ledger.store.exists(layout.weights_file(row["trial"]))

    def method(self, row: Row) -> Method:
        space, data = self.condition.spaces[row["method"]], self.data
        settings = space.settings_class.model_validate(json.loads(row["settings"]))
        recipe = Recipe(space.implementation, settings, data.clusters, data.objective, row["seed"])
        method = recipe.build(data.train.dataset)
        stored = self.ledger.store.read(layout.weights_file(row["trial"]))
        method.load_state_dict(safetensors.torch.load(stored))
        return method.to(self.device)

    def rescale(self, row: Row) -> Rescale | None:
        name = json.loads(row["settings"])["preprocessing"]
        return deepcopy(self.data.train.dataset.rescalings.get(name))

    def probabilities(self, row: Row, dataset: Dataset) -> np.ndarray:
        method, team = self.method(row), Team(device=self.device)
        precision = Precision(method.settings.precision, self.device, dataset.kind)
        found = np.empty((len(dataset), self.data.clusters), np.float32)
        for rows, outputs in Observer(method, precision, team).blocks(self._seen_by(row, dataset)):
            found[rows] = outputs["probabilities"].numpy()
        return found

    def test_scores(self, row: Row, test: Dataset) -> Row:
        training, team = self._seen_by(row, self.data.train.dataset), Team(device=self.device)
        judge = Judge(self.method(row), training, team, self.data.objective, row["seed"])
        return judge.scores(judge.observe(self._seen_by(row, test)))

    def transfer_scores(self, row: Row, fitted: Dataset, scored: Dataset) -> Row:
        """Fit probes to the frozen encoder's features of another data set."""
        training, team = self._seen_by(row, fitted), Team(device=self.device)
        judge = Judge(self.method(row), training, team, "knn_acc", row["seed"])
        return judge.probe(judge.observe(self._seen_by(row, scored)))

    def _seen_by(self, row: Row, dataset: Dataset) -> DeviceData:
        return DeviceData(dataset, self.device).rescaled(self.rescale(row))
