"""The ensemble stage: from a condition's trials to its consensus, its model and their scores."""

import json
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import safetensors.torch
import torch
from torch import nn

from orchestration.inputs import ConditionInput
from orchestration.ledger import Ledger
from results import layout
from results.ranking import candidates
from results.schemas import SCORES
from results.tables import Row
from search_spaces.sweep import Condition
from training.consensus import Consensus, vote
from training.data.dataset import Dataset
from training.device_data import DeviceData
from training.distributed import Team
from training.evaluation import Evaluator
from training.inference import forward_in_batches
from training.kmeans import kmeans_assignments
from training.methods import METHODS
from training.methods.base import Method
from training.metrics import ClusterSizes, label_scores
from training.model.head import fit_head
from training.model.parts import Parts
from training.objectives import modularity
from training.precision import Precision
from training.seeds import derive_seed
from training.trial import Recipe

MEMBERS_MARGIN = 0.2
"""A trial whose objective is lower than the winner's by more than this share does not vote."""

LEAST_WEIGHT = 1e-6


@dataclass(frozen=True)
class Answerer:
    condition: Condition
    data: ConditionInput
    ledger: Ledger
    device: torch.device

    def answer(self, most_members: int) -> dict[str, pa.Table]:
        """Save the model, and return the condition's rows of the final tables."""
        members = _members(self.ledger.rows_of(self.condition.number), most_members)
        weights = np.array([max(row["objective"], LEAST_WEIGHT) for row in members])
        assignments = np.stack([self._assignments_of(row) for row in members])
        consensus = vote(assignments, weights, self._clusters)
        parts = self._model(members[0], consensus)
        self.ledger.store.write(layout.model_file(self.condition.number), parts.to_bytes())
        train, tables = self.data.train, self.ledger.tables
        shared = self.ledger.shared_columns(self.condition.number)
        predictions = {
            "row": train.rows,
            "id": train.ids,
            "cluster": consensus.assignments,
            "confidence": consensus.confidence,
            "truth": train.truth,
        }
        ensemble = {
            "trial": [row["trial"] for row in members],
            "weight": weights / weights.sum(),
            "objective": [row["objective"] for row in members],
            "agreement": consensus.agreement,
        }
        summary = self._training_summary(members[0], consensus, parts)
        if self.data.test:
            summary += self._test_summary(members[0], parts, self.data.test.dataset)
        return {
            "predictions": tables.from_columns("predictions", predictions, shared),
            "ensemble": tables.from_columns("ensemble", ensemble, shared),
            "summary": tables.from_rows("summary", [row | shared for row in summary]),
        }

    @property
    def _clusters(self) -> int:
        return self.condition.data.clusters

    def _assignments_of(self, row: Row) -> np.ndarray:
        return self.ledger.tables.read_trial("assignments", row["trial"])["cluster"].to_numpy()

    def _trained(self, row: Row) -> tuple[Recipe, Method]:
        settings = METHODS[row["method"]].Settings.model_validate(json.loads(row["settings"]))
        recipe = Recipe(row["method"], settings, self._clusters, self.data.objective, row["seed"])
        method = recipe.build(self.data.train.dataset)
        stored = self.ledger.store.read(layout.weights_file(row["trial"]))
        method.load_state_dict(safetensors.torch.load(stored))
        return recipe, method.to(self.device)

    def _model(self, winner: Row, consensus: Consensus) -> Parts:
        encoder = self._trained(winner)[1].encoder
        head = fit_head(encoder, self.data.train.dataset.x, consensus, self._clusters, self.device)
        return Parts(self.data.preprocessing, encoder, head)

    def _training_summary(self, winner: Row, consensus: Consensus, parts: Parts) -> list[Row]:
        dataset = self.data.train.dataset
        by_model = self._predicted(parts, dataset)
        rows = [
            {**winner, "answer": "winner", "agreement": consensus.agreement[0]},
            self._scored("consensus", consensus.assignments, dataset)
            | {"agreement": consensus.agreement.mean()},
            self._scored("model", by_model, dataset)
            | {"agreement": (by_model == consensus.assignments).mean()},
            *_spread(self._repeats_of(winner)),
            self._scored("kmeans", self._baseline(dataset), dataset),
        ]
        return [row | {"split": "train"} for row in rows]

    def _test_summary(self, winner: Row, parts: Parts, dataset: Dataset) -> list[Row]:
        data = DeviceData(dataset, self.device)
        rows = [
            {**self._evaluated(winner, data), "answer": "winner", "trial": winner["trial"]},
            self._scored("model", self._predicted(parts, dataset), dataset),
            *_spread([self._evaluated(row, data) for row in self._repeats_of(winner)]),
            self._scored("kmeans", self._baseline(dataset), dataset),
        ]
        return [row | {"split": "test"} for row in rows]

    def _repeats_of(self, winner: Row) -> list[Row]:
        repeats = (row for row in self.ledger.rows if row["repeat_of"] == winner["trial"])
        return [row for row in repeats if row["state"] == "complete"]

    def _evaluated(self, row: Row, data: DeviceData) -> Row:
        recipe, method = self._trained(row)
        precision = Precision(recipe.settings.precision, self.device)
        evaluator = Evaluator(method, data, precision, Team(device=self.device), recipe.seed)
        evaluation = evaluator.evaluate(recipe.objective, every_readout=False)
        assert evaluation is not None
        return evaluation.metrics

    def _predicted(self, parts: Parts, dataset: Dataset) -> np.ndarray:
        network = nn.Sequential(parts.encoder, parts.head).to(self.device)
        scores = forward_in_batches(network, dataset.x, self.device)
        return np.concatenate([part.argmax(axis=1) for part in scores])

    def _baseline(self, dataset: Dataset) -> np.ndarray:
        seed = derive_seed(self.condition.seed, "kmeans")
        return kmeans_assignments(dataset.x, self._clusters, seed)

    def _scored(self, answer: str, assignments: np.ndarray, dataset: Dataset) -> Row:
        row = {
            "answer": answer,
            **label_scores(assignments, dataset.labels),
            **ClusterSizes(assignments, self._clusters).columns(),
        }
        if self.data.objective == "modularity":  # `agreement` needs a network and two views.
            row["objective"] = modularity(assignments, dataset, self._clusters)
        return row


def _members(rows: list[Row], most: int) -> list[Row]:
    best = candidates(rows)[:most]
    bar = best[0]["objective"] - MEMBERS_MARGIN * abs(best[0]["objective"])
    return [row for row in best if row["objective"] >= bar]


def _spread(repeats: list[Row]) -> list[Row]:
    """One row with the mean and the standard deviation of each score, if there are repeats."""
    row: Row = {"answer": "repeats"}
    for score in SCORES:
        if values := [repeat[score] for repeat in repeats if repeat.get(score) is not None]:
            row[score] = np.mean(values)
            row[f"{score}_std"] = np.std(values, ddof=1) if len(values) > 1 else None
    return [row] if repeats else []
