"""Scores the answer, its model, the winner and a baseline on every split."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from orchestration.answering.basis import baseline_of
from orchestration.answering.finished_trials import FinishedTrials
from orchestration.answering.model_fitting import FittedModel
from orchestration.answering.repeats import spread
from results.tables.parquet import Row
from training.clustering.consensus import agreement_of
from training.clustering.ensembles import Ensemble
from training.clustering.metrics import living_size_scores
from training.core.dataset import Dataset
from training.core.disk_array import Samples
from training.data.prepare.preparation import Split
from training.selection.objectives import Outcome


@dataclass(frozen=True)
class Scorer:
    """Makes the rows of `summary` and `classes`."""

    trials: FinishedTrials
    ensemble: Ensemble
    model: FittedModel
    is_revised: bool = False
    """If the user has shaped the answer, the objective no longer judges it."""

    def summary(
        self, answer: np.ndarray, by_model: np.ndarray, baseline: np.ndarray | None
    ) -> list[Row]:
        """The arguments are clusters of the training samples."""
        trials, held_out = self.trials, self.trials.data.held_out
        rows = {"train": self._of_training(answer, by_model, baseline)}
        if validation := held_out.get("validation"):
            rows["validation"] = self._of_held_out(validation, lambda row: row)
        if test := held_out.get("test"):
            rows["test"] = self._of_held_out(
                test, lambda row: trials.test_scores(row, test.dataset)
            )
        if transfer := held_out.get("transfer"):
            datasets = (held_out["transfer_train"].dataset, transfer.dataset)
            rows["transfer"] = self._of_trials(lambda row: trials.transfer_scores(row, *datasets))
        return [row | {"split": split} for split, each in rows.items() for row in each]

    def class_rows(self, answer: Row) -> list[Row]:
        split = self.trials.data.held_out.get(answer["split"], self.trials.data.train)
        if not answer.get("class_recall") or split.dataset.class_sizes is None:
            return []
        classes = zip(split.classes, split.dataset.class_sizes, answer["class_recall"], strict=True)
        return [
            {
                "answer": answer["answer"],
                "split": answer["split"],
                "position": position,
                "label": label,
                "training_samples": size,
                "recall": recall,
            }
            for position, (label, size, recall) in enumerate(classes)
        ]

    @property
    def _winner(self) -> Row:
        return self.ensemble.winner or self.ensemble.members[0]

    def _of_training(
        self, answer: np.ndarray, by_model: np.ndarray, baseline: np.ndarray | None
    ) -> list[Row]:
        dataset, hints, ensemble = self.trials.dataset, self.trials.data.hints, self.ensemble
        if hints:
            dataset = dataset.without_labels_at(hints.rows)

        def scores_of(row: Row) -> Row:
            # A trial's row holds its validation scores, if any, and counts the hinted rows.
            if dataset.validation is None and not hints:
                return row
            found = self._scored("winner", self.trials.assignments(row), dataset)
            return found | ({"objective": row["objective"]} if self.is_revised else {})

        def beside_answer(name: str, assignments: np.ndarray) -> Row:
            agreement = (assignments == answer).mean()
            return self._scored(name, assignments, dataset) | {"agreement": agreement}

        winner, *repeats = self._of_trials(scores_of)
        has_rival = ensemble.runner_up is not None and not self.is_revised
        return [
            winner | {"agreement": self._winners_agreement(answer)},
            self._scored("consensus", answer, dataset)
            | {"agreement": ensemble.consensus.agreement.mean()},
            beside_answer("model", by_model),
            *([beside_answer("runner_up", np.asarray(ensemble.runner_up))] if has_rival else []),
            *repeats,
            *([] if baseline is None else [self._scored("kmeans", baseline, dataset)]),
        ]

    def _winners_agreement(self, answer: np.ndarray) -> float:
        members = self.ensemble.members
        if self._winner in members and not self.is_revised:
            return self.ensemble.consensus.agreement[members.index(self._winner)]
        return agreement_of(self.trials.assignments(self._winner), answer)

    def _of_held_out(self, split: Split, scores_of: Callable[[Row], Row]) -> list[Row]:
        dataset, task = split.dataset, self.trials.condition.task
        rows = self._of_trials(scores_of)
        if consensus := task.apply(self.trials, self.ensemble, dataset):
            rows.append(self._scored("consensus", consensus.assignments, dataset))
        rows.append(self._scored("model", self.model.answers(dataset).assignments, dataset))
        if task.trains_on_labels:
            return rows
        return [*rows, self._scored("kmeans", self._kmeans(dataset.x), dataset)]

    def _of_trials(self, scores_of: Callable[[Row], Row]) -> list[Row]:
        winner = {**scores_of(self._winner), "answer": "winner", "trial": self._winner["trial"]}
        repeats = self.trials.trial_log.repeats_of(self._winner)
        return [winner, *spread([scores_of(row) for row in repeats])]

    @cached_property
    def _kmeans(self) -> Callable[[Samples], np.ndarray]:
        return baseline_of(self.trials)

    def _scored(self, answer: str, assignments: np.ndarray, dataset: Dataset) -> Row:
        task, data = self.trials.condition.task, self.trials.data
        if self.is_revised:
            scores = task.label_scores(assignments, dataset) | living_size_scores(assignments)
        else:
            scores = task.scores(Outcome(assignments, dataset, data.clusters, {}), data.objective)
        return {"answer": answer, **scores}
