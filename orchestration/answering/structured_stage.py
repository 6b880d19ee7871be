"""The last stage of a structured task: its best trial becomes the model, and is scored."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from orchestration.answering.finished_trials import FinishedTrials
from orchestration.answering.repeats import spread
from orchestration.revisions.answer import Answer
from results.tables.parquet import Row
from training.answer.structure import FinishedSplit, Structure
from training.data.images.layout import ImageLayout
from training.data.prepare.preparation import Split
from training.learning.methods.base import Outputs

_ANSWERED_TABLES = ("predictions", "ensemble", "summary", "classes", "samples")


class StructuredStage:
    def __init__(self, trials: FinishedTrials, structure: Structure) -> None:
        self._trials = trials
        self._structure = structure
        self._own_scores = trials.condition.task.own_scores
        self._winner = trials.ranked[0]
        self._tables = trials.trial_log.tables
        self._shared = trials.trial_log.shared_columns(trials.condition.number)
        self._parts: dict[str, list[pa.Table]] = defaultdict(list)

    def answer(self) -> Answer:
        trials, data, winner = self._trials, self._trials.data, self._winner
        model = self._structure.model(
            trials.method(winner), data.preprocessing.layout, data.train.classes
        )
        self._add_rows("ensemble", [{**winner, "weight": 1.0, "agreement": 1.0}])
        for name, split in data.held_out.items():
            outputs = trials.outputs(winner, split.dataset)
            self._add_predictions(name, split, outputs)
            self._add_scores(name, split, outputs)
        rows = {table: pa.concat_tables(self._parts[table]) for table in _ANSWERED_TABLES}
        return Answer(model.to_bytes(), rows)

    def _add_predictions(self, name: str, split: Split, outputs: Outputs) -> None:
        images = self._trials.data.preprocessing.layout
        assert isinstance(images, ImageLayout)
        assert split.sizes is not None
        finished = FinishedSplit(split.dataset, split.sizes, images, split.classes)
        found = self._structure.answer(outputs, finished)
        for columns in found.predictions:
            with_ids = columns | {"id": split.ids.take(columns["row"])}
            part = self._tables.from_columns(
                "predictions", with_ids, self._shared | {"split": name}
            )
            self._parts["predictions"].append(part)
        shared = self._shared | {"example": name}
        self._parts["samples"].append(self._tables.from_columns("samples", found.samples, shared))

    def _add_scores(self, name: str, split: Split, outputs: Outputs) -> None:
        trials, structure, objective = (
            self._trials,
            self._structure,
            self._trials.data.objective.name,
        )
        by_class = {"winner": structure.class_scores(outputs, split.dataset)}
        repeats = [
            structure.class_scores(trials.outputs(row, split.dataset), split.dataset)
            for row in trials.trial_log.repeats_of(self._winner)
        ]
        winner = structure.mean_scores(by_class["winner"], objective)
        summary = [
            {**winner, "answer": "winner", "trial": self._winner["trial"]},
            *spread([structure.mean_scores(each, objective) for each in repeats], self._own_scores),
        ]
        self._add_rows("summary", [row | {"split": name} for row in summary])
        if repeats:
            by_class["repeats"] = {s: np.mean([r[s] for r in repeats], 0) for s in self._own_scores}
        assert split.dataset.class_sizes is not None
        for answer, scores in by_class.items():
            rows = [
                {"answer": answer, "split": name, "position": n, "label": label}
                | {"training_samples": split.dataset.class_sizes[n]}
                | {score: None if np.isnan(each[n]) else each[n] for score, each in scores.items()}
                for n, label in enumerate(split.classes)
            ]
            self._add_rows("classes", rows)

    def _add_rows(self, table: str, rows: list[Row]) -> None:
        self._parts[table].append(self._tables.from_rows(table, [r | self._shared for r in rows]))
