"""The ensemble stage: from a condition's trials to its consensus, its model and their scores."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import torch

from orchestration.answering.answer import Answer
from orchestration.answering.finished_trials import FinishedTrials
from orchestration.answering.model_fitting import fit_model
from orchestration.answering.repeats import spread
from orchestration.answering.structured_stage import StructuredStage
from results.tables.parquet import Row
from training.answer.cluster_profiles.features import distinctive_features
from training.answer.cluster_profiles.samples import profile_samples
from training.clustering.consensus import Consensus, renumbered
from training.clustering.ensembles import cluster_stability
from training.clustering.kmeans import fit_kmeans
from training.core.dataset import Dataset
from training.core.disk_array import Samples
from training.core.seeds import derive_seed
from training.data.prepare.preparation import Split
from training.data.tables.vectors import VectorLayout
from training.networks.inference import outputs_for
from training.selection.objectives import Outcome


def answer_on(device: torch.device, dataset: Dataset, rest: FinishedTrials) -> Answer:
    """Trials may have fitted on the card in half precision, where this stage does not."""
    trials = replace(rest, data=rest.data.holding(dataset))
    if device.type != "cpu":
        with contextlib.suppress(torch.OutOfMemoryError):
            return _answer(replace(trials, device=device))
    return _answer(trials)


def _answer(trials: FinishedTrials) -> Answer:
    if structure := trials.condition.task.structure:
        return StructuredStage(trials, structure).answer()
    return EnsembleStage(trials).answer()


class EnsembleStage:
    """Combines one condition's trials, fits its model, and scores both on every split."""

    def __init__(self, trials: FinishedTrials) -> None:
        self._trials = trials
        self._data = data = trials.data
        self._task = trials.condition.task
        self._ensemble = self._task.combine(trials, data.objective)
        self._winner = self._ensemble.winner or self._ensemble.members[0]
        self._repeats = trials.trial_log.repeats_of(self._winner)
        lead = next(filter(trials.can_restore, self._ensemble.members), self._winner)
        self._fitted = fit_model(trials, lead, self._ensemble.consensus)
        self._by_model = self._fitted.answers
        self._by_model_on_train, self._outliers = self._by_model(data.train.dataset)

    def answer(self) -> Answer:
        trial_log, number = self._trials.trial_log, self._trials.condition.number
        tables, shared, ensemble = (
            trial_log.tables,
            trial_log.shared_columns(number),
            self._ensemble,
        )
        predictions = [tables.from_columns("predictions", p, shared) for p in self._predictions()]
        members = {
            "trial": [row["trial"] for row in ensemble.members],
            "weight": ensemble.weights,
            "objective": [row["objective"] for row in ensemble.members],
            "agreement": ensemble.consensus.agreement,
        }
        summary = self._summary()
        classes = [row for answer in summary for row in self._class_rows(answer)]
        rows = {
            "predictions": pa.concat_tables(predictions).sort_by("row"),
            "ensemble": tables.from_columns("ensemble", members, shared),
            "summary": tables.from_rows("summary", [row | shared for row in summary]),
            "classes": tables.from_rows("classes", [row | shared for row in classes]),
            "clusters": tables.from_rows("clusters", [row | shared for row in self._clusters()]),
            "samples": tables.from_columns("samples", self._samples(), shared),
            "features": tables.from_rows("features", [row | shared for row in self._features()]),
        }
        return Answer(self._fitted.parts.to_bytes(), rows)

    def _samples(self) -> Row:
        train, device, embedder = self._data.train, self._trials.device, self._fitted.embedder
        embed = partial(outputs_for, embedder.to(device), train.dataset.x, device=device)
        rows, columns = profile_samples(self._ensemble.consensus, embed)
        return {"row": train.rows[rows], **columns}

    def _features(self) -> Iterable[Row]:
        preprocessing, x = self._data.preprocessing, self._data.train.dataset.x
        if not isinstance(preprocessing.layout, VectorLayout) or not preprocessing.scaling:
            return []
        assignments = self._ensemble.consensus.assignments
        return distinctive_features(x, assignments, preprocessing.layout, preprocessing.scaling)

    def _clusters(self) -> list[Row]:
        if self._task.trains_on_labels:
            return []
        consensus = self._ensemble.consensus
        sizes = np.bincount(consensus.assignments, minlength=self._data.clusters)
        stable = cluster_stability(self._trials, consensus)
        stabilities = [None] * len(sizes) if stable is None else stable
        return [
            {"cluster": n, "samples": sizes[n], "stability": stabilities[n], "label": name}
            for n, name in enumerate(self._names)
        ]

    @cached_property
    def _names(self) -> Sequence[str | None]:
        """Each class's label, or what the hints call each cluster."""
        hints, clusters = self._data.hints, self._data.clusters
        if hints:
            return hints.names_of_clusters(self._ensemble.consensus.assignments, clusters)
        return self._fitted.parts.classes or [None] * clusters

    def _predictions(self) -> list[Row]:
        """Rows that were held out of the input get an answer too, from what can be run on them."""
        train, hints, ensemble = self._data.train, self._data.hints, self._ensemble
        parts = [
            self._columns("train", train, ensemble.consensus, self._outliers)
            | {"runner_up": ensemble.runner_up, "hint": hints and hints.column(len(train.rows))}
        ]
        if self._data.is_carved:
            held = self._data.held_out["validation"]
            by_model, outliers = self._by_model(held.dataset)
            answer = self._task.apply(self._trials, ensemble, held.dataset) or by_model
            parts.append(self._columns("validation", held, answer, outliers))
        return parts

    def _columns(self, name: str, split: Split, answer: Consensus, outliers: np.ndarray) -> Row:
        return {
            "row": split.rows,
            "id": split.ids,
            "cluster": answer.assignments,
            "label": pa.array(self._names, pa.string()).take(answer.assignments),
            "confidence": answer.confidence,
            "outlier": outliers,
            "truth": split.truth,
            "split": [name] * len(split.rows),
        }

    def _summary(self) -> list[Row]:
        held_out = self._data.held_out
        rows = {"train": self._training_summary()}
        if validation := held_out.get("validation"):
            rows["validation"] = self._held_out_summary(validation, lambda row: row)
        if test := held_out.get("test"):
            rows["test"] = self._held_out_summary(
                test, lambda row: self._trials.test_scores(row, test.dataset)
            )
        if transfer := held_out.get("transfer"):
            datasets = (held_out["transfer_train"].dataset, transfer.dataset)
            rows["transfer"] = self._of_trials(
                lambda row: self._trials.transfer_scores(row, *datasets)
            )
        return [row | {"split": split} for split, each in rows.items() for row in each]

    def _training_summary(self) -> list[Row]:
        dataset, consensus = self._data.train.dataset, self._ensemble.consensus
        if hints := self._data.hints:
            dataset = dataset.without_labels_at(hints.rows)

        def scores_of(row: Row) -> Row:
            # A trial's row holds its validation scores, if any, and counts the hinted rows.
            if dataset.validation is None and not hints:
                return row
            return self._scored("winner", self._trials.assignments(row), dataset)

        def beside_consensus(answer: str, assignments: np.ndarray) -> Row:
            agreement = (assignments == consensus.assignments).mean()
            return self._scored(answer, assignments, dataset) | {"agreement": agreement}

        winner, *repeats = self._of_trials(scores_of)
        runner_up = self._ensemble.runner_up
        return [
            winner | {"agreement": self._agreement_of(self._winner)},
            self._scored("consensus", consensus.assignments, dataset)
            | {"agreement": consensus.agreement.mean(), "confidence": consensus.confidence.mean()},
            beside_consensus("model", self._by_model_on_train.assignments),
            *([] if runner_up is None else [beside_consensus("runner_up", runner_up)]),
            *repeats,
            *self._baseline(dataset),
        ]

    def _agreement_of(self, row: Row) -> float:
        members, consensus = self._ensemble.members, self._ensemble.consensus
        if row in members:
            return consensus.agreement[members.index(row)]
        own = renumbered(self._trials.assignments(row), consensus.assignments, self._data.clusters)
        return (own == consensus.assignments).mean()

    def _held_out_summary(self, split: Split, scores_of: Callable[[Row], Row]) -> list[Row]:
        dataset = split.dataset
        rows = self._of_trials(scores_of)
        if consensus := self._task.apply(self._trials, self._ensemble, dataset):
            rows.append(self._scored("consensus", consensus.assignments, dataset))
        by_model = self._scored("model", self._by_model(dataset)[0].assignments, dataset)
        return [*rows, by_model, *self._baseline(dataset)]

    def _of_trials(self, scores_of: Callable[[Row], Row]) -> list[Row]:
        winner = {**scores_of(self._winner), "answer": "winner", "trial": self._winner["trial"]}
        return [winner, *spread([scores_of(row) for row in self._repeats])]

    def _baseline(self, dataset: Dataset) -> list[Row]:
        if self._task.trains_on_labels:
            return []
        return [self._scored("kmeans", self._kmeans(dataset.x), dataset)]

    @cached_property
    def _kmeans(self) -> Callable[[Samples], np.ndarray]:
        seed = derive_seed(self._trials.condition.seed, "kmeans")
        return fit_kmeans(self._data.train.dataset.x, self._data.clusters, seed)

    def _scored(self, answer: str, assignments: np.ndarray, dataset: Dataset) -> Row:
        outcome = Outcome(assignments, dataset, self._data.clusters, {})
        return {"answer": answer, **self._task.scores(outcome, self._data.objective)}

    def _class_rows(self, answer: Row) -> list[Row]:
        split = self._data.held_out.get(answer["split"], self._data.train)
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
