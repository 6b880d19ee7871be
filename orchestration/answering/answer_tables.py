"""One condition's rows of the final tables, from its answer and its model."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from orchestration.answering.basis import Basis
from orchestration.answering.finished_trials import FinishedTrials
from orchestration.answering.model_fitting import (
    FittedModel,
    ModelAnswers,
)
from orchestration.answering.scoring import Scorer
from orchestration.revisions.answer import Answer, rows_of
from results.tables.parquet import Row
from training.answer.accuracy import Accuracy
from training.answer.cluster_profiles.features import feature_conditions, feature_profile
from training.answer.cluster_profiles.samples import examples_among, mapped_samples
from training.answer.hints.groups import Groups
from training.answer.leaves import Leaves
from training.answer.stored_leaves import Sample, StoredLeaves
from training.answer.tree import Tree
from training.clustering.consensus import renumbered
from training.clustering.ensembles import Ensemble, cluster_stability
from training.data.prepare.preparation import Split
from training.data.tables.vectors import VectorLayout
from training.networks.inference import outputs_for


class AnswerTables:
    """As it stands, for a classifier."""

    def __init__(
        self, trials: FinishedTrials, ensemble: Ensemble, groups: Groups, model: FittedModel
    ) -> None:
        self._trials, self._data = trials, trials.data
        self._ensemble, self._groups, self._model = ensemble, groups, model
        self._scorer = Scorer(trials, ensemble, model)
        self._by_model = model.answers(trials.dataset, groups.assignments)

    def answer(self) -> Answer:
        tables, ensemble = self._trials.trial_log.tables, self._ensemble
        shared = self._trials.trial_log.shared_columns(self._trials.condition.number)
        predictions = [tables.from_columns("predictions", p, shared) for p in self._predictions()]
        members = {
            "trial": [row["trial"] for row in ensemble.members],
            "weight": ensemble.weights,
            "objective": [row["objective"] for row in ensemble.members],
            "agreement": ensemble.consensus.agreement,
        }
        summary = self._summary()
        by_row = {
            "summary": summary,
            "classes": [row for answer in summary for row in self._scorer.class_rows(answer)],
            "clusters": self._cluster_rows(),
            "features": self._leaves.features(self._cluster_of_leaf),
            "tree": [],
        }
        rows = {
            "predictions": pa.concat_tables(predictions).sort_by("row"),
            "ensemble": tables.from_columns("ensemble", members, shared),
            "samples": tables.from_columns("samples", self._samples(), shared),
            **{t: tables.from_rows(t, [row | shared for row in own]) for t, own in by_row.items()},
        }
        return Answer(self._model.parts.to_bytes(), rows, self._leaves)

    @cached_property
    def _cluster_of_leaf(self) -> np.ndarray:
        grouping = self._model.parts.grouping
        return np.array(grouping.clusters if grouping else range(self._data.clusters))

    @cached_property
    def _leaves(self) -> StoredLeaves:
        prepared, stored = self._data.preprocessing, self._bare_leaves()
        if not isinstance(prepared.layout, VectorLayout) or not prepared.scaling:
            return stored
        x, leaves, sizes = self._trials.dataset.x, self._by_model.leaves, stored.leaves.sizes
        profile = feature_profile(x, leaves, len(sizes), prepared.layout, prepared.scaling)
        profile = profile.pruned(sizes, list(stored.tree.levels))
        conditions = feature_conditions(x, leaves, profile, prepared.layout, prepared.scaling)
        return replace(stored, profiles=[profile], conditions=conditions)

    def _bare_leaves(self) -> StoredLeaves:
        """A class is one leaf."""
        count = self._data.clusters
        leaves = Leaves(np.bincount(self._by_model.leaves, minlength=count), np.zeros((count, 0)))
        return StoredLeaves(leaves, Tree(np.arange(count)[None]), [])

    def _cluster_rows(self) -> list[Row]:
        return []

    def _samples(self) -> Row:
        positions, columns = self._map()
        own = (self._groups.assignments[positions], self._groups.confidence[positions])
        examples = examples_among(
            *own, np.stack(columns["embedding"]), np.ones(len(positions), bool)
        )
        return {"row": self._data.train.rows[positions], **columns, **examples}

    def _map(self) -> tuple[np.ndarray, dict[str, Any]]:
        x, device = self._trials.dataset.x, self._trials.device
        embed = partial(outputs_for, self._model.embedder.to(device), x, device=device)
        maps = len(self._trials.trial_log.manifest.conditions)
        return mapped_samples(self._groups.assignments, self._groups.confidence, embed, maps)

    def _predictions(self) -> list[Row]:
        """Rows that were held out of the input get an answer too, from what can be run on them."""
        parts = [self._columns("train", self._data.train, self._groups, self._by_model)]
        if self._data.is_carved:
            held, task = self._data.held_out["validation"], self._trials.condition.task
            by_model = self._model.answers(held.dataset)
            answer = task.apply(self._trials, self._ensemble, held.dataset) or by_model
            groups = Groups(answer.assignments, answer.confidence)
            parts.append(self._columns("validation", held, groups, by_model))
        return parts

    def _columns(self, name: str, split: Split, groups: Groups, by_model: ModelAnswers) -> Row:
        support, count = self._model.parts.support, int(groups.assignments.max()) + 1
        names = pa.array(map(self._groups.names.get, range(count)), pa.string())
        assert support is not None
        return {
            "row": split.rows,
            "id": split.ids,
            "cluster": groups.assignments,
            **dict.fromkeys(("label", "name"), names.take(groups.assignments)),
            "confidence": groups.confidence,
            "outlier": by_model.distances > 1,
            "novelty": support.novelty(by_model.distances),
            "leaf": by_model.leaves if self._model.parts.grouping else None,
            "truth": split.truth,
            "split": [name] * len(split.rows),
        }

    def _summary(self, baseline: np.ndarray | None = None) -> list[Row]:
        groups = self._groups
        rows = self._scorer.summary(groups.assignments, self._by_model.assignments, baseline)
        consensus = next(row for row in rows if row["answer"] == "consensus")
        accuracy, origin = self._accuracy(rows)
        columns = ("estimated_acc", "estimated_acc_low", "estimated_acc_high")
        consensus |= dict(zip(columns, accuracy, strict=True))
        consensus |= {"estimated_from": origin, "confidence": groups.confidence.mean()}
        return rows

    def _accuracy(self, summary: list[Row]) -> tuple[Accuracy, str]:
        """From the labels of the test split, or else from those that chose the winner."""
        scored = [
            r for r in summary if r["answer"] in ("consensus", "model") and r.get("acc") is not None
        ]
        row = next(r for split in ("test", "validation") for r in scored if r["split"] == split)
        count = len(self._data.held_out[row["split"]].dataset.labelled_rows)
        return Accuracy.of_test(row["acc"], count), row["split"]


class ClusterTables(AnswerTables):
    def __init__(
        self,
        trials: FinishedTrials,
        basis: Basis,
        groups: Groups,
        model: FittedModel,
        is_revised: bool,
    ) -> None:
        super().__init__(trials, basis.ensemble, groups, model)
        self._basis, self._is_revised = basis, is_revised
        self._scorer = Scorer(trials, basis.ensemble, model, is_revised)

    def _bare_leaves(self) -> StoredLeaves:
        basis, centres = self._basis, np.asarray(self._model.parts.leaf_centres)
        votes = map(self._trials.assignments, basis.ensemble.members)
        leaves = Leaves.of(self._by_model.leaves, basis.neighbours, centres, votes)
        good = [each.clusters for each in self._data.evidence if each.is_good]
        sample = Sample.of(
            partial(self._model.points, self._trials.dataset), self._groups.assignments
        )
        return StoredLeaves(
            leaves, Tree.grown(leaves, self._cluster_of_leaf, good), [], None, sample
        )

    def _cluster_rows(self) -> list[Row]:
        """Only the trials' own vote lists a cluster that is empty."""
        assignments, names = self._groups.assignments, self._groups.names
        sizes = np.bincount(assignments, minlength=self._data.clusters)
        stable = cluster_stability(self._trials, assignments)
        stabilities = dict(enumerate(() if stable is None else stable))
        return [
            {"cluster": n, "samples": size, "stability": stabilities.get(n), "label": names.get(n)}
            for n, size in enumerate(sizes)
            if size or not self._is_revised
        ]

    def _map(self) -> tuple[np.ndarray, dict[str, Any]]:
        """New hints leave the trials' features as they were, and so the map too."""
        stored = rows_of(self._trials.trial_log.store, "samples", self._trials.condition.number)
        if not len(stored) or self._trials.revision.trials != self._trials.fingerprint:
            return super()._map()
        positions = np.searchsorted(self._data.train.rows, stored["row"])
        return positions, {name: stored[name].to_numpy() for name in ("x", "y", "embedding")}

    def _predictions(self) -> list[Row]:
        trained, *held_out = super()._predictions()
        hints, count = self._data.hints, len(self._data.train.rows)
        if hints:
            trained["hint"] = hints.column(count)
            trained["suggested"] = list(map(self._groups.suggestions.get, range(count)))
        elif not self._is_revised and (rival := self._ensemble.runner_up) is not None:
            own = self._groups.assignments
            trained["runner_up"] = renumbered(rival, own, max(rival.max(), own.max()) + 1)
        return [trained, *held_out]

    def _summary(self, baseline: np.ndarray | None = None) -> list[Row]:
        rows, basis = super()._summary(self._basis.baseline), self._basis
        if self._groups.accuracy is None and not self._data.objective.needs_labels:
            consensus = next(row for row in rows if row["answer"] == "consensus")
            consensus |= {
                "caveat": basis.caveat,
                "repeated_columns": basis.repeated_columns or None,
            }
        return rows

    def _accuracy(self, summary: list[Row]) -> tuple[Accuracy, str]:
        if self._data.objective.needs_labels:
            return super()._accuracy(summary)
        if self._groups.accuracy:
            return self._groups.accuracy, "hints"
        hints, others = self._data.hints, self._groups.confidence
        if hints and len(hints.rows) < len(others):
            others = np.delete(others, hints.rows)
        return Accuracy.without_labels(others, self._data.clusters), "no labels"
