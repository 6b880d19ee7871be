"""What a clustering's trials alone give. It is stored, so that a round of hints is quick."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any
from zipfile import BadZipFile

import numpy as np

from orchestration.answering.finished_trials import FinishedTrials
from results.storage import layout
from results.tables.overview import CAVEATS_THAT_CAP, Caveat, has_no_gaps
from training.answer.caveats import has_dependent_columns, repeated_columns
from training.clustering.consensus import Consensus, tally
from training.clustering.embeddings import fit_components
from training.clustering.empty_clusters import without_empty_clusters
from training.clustering.ensembles import Ensemble, cluster_stability
from training.clustering.fusion import neighbour_graph
from training.clustering.kmeans import fit_kmeans
from training.core.dataset import Dataset
from training.core.disk_array import Samples
from training.core.sampling import sampled_rows
from training.core.seeds import derive_seed
from training.data.tables.vectors import VectorLayout
from training.networks.inference import forward_in_batches, outputs_for
from training.selection.validity.accuracy import expected_accuracy
from training.selection.validity.confidence import calibrated_confidence

MAX_CONFIDENCE_WITH_A_CAVEAT = 0.64
CERTAINTY_POWER = 0.6
"""With the number of clusters left open, accuracy falls as this power of its certainty."""

EXAMINED_ROWS = 2000
COMPONENTS_OF_PHOTOS = 64


@dataclass(frozen=True)
class Basis:
    ensemble: Ensemble
    """Its confidence is the chance that a row is in the right cluster."""

    neighbours: np.ndarray
    baseline: np.ndarray
    """The clusters of plain k-means."""

    caveat: Caveat | None
    repeated_columns: list[str]

    @classmethod
    def of(cls, trials: FinishedTrials) -> "Basis":
        ensemble = trials.condition.task.combine(trials, trials.data.objective)
        dataset = with_distances(trials, ensemble)
        vote = _with_every_cluster(trials, ensemble, dataset)
        if dataset.neighbours is None:
            dataset = replace(dataset, neighbours=neighbour_graph(dataset.x))
        if trials.data.objective.is_calibrated:
            accuracy = ensemble.weights @ [row["objective"] for row in ensemble.members]
        else:
            accuracy = expected_accuracy(vote.assignments, dataset, trials.clusters)
        confidence = calibrated_confidence(
            vote, dataset, trials.clusters, cluster_stability(trials, vote.assignments), accuracy
        )
        if (evidence := trials.data.chosen_evidence) and evidence.certainty:
            confidence = confidence * evidence.certainty**CERTAINTY_POWER
        caveat, repeated = _caveat(trials, vote.assignments)
        if caveat in CAVEATS_THAT_CAP:
            confidence = confidence.clip(max=MAX_CONFIDENCE_WITH_A_CAVEAT)
        assert dataset.neighbours is not None
        return cls(
            replace(ensemble, consensus=replace(vote, confidence=confidence)),
            dataset.neighbours[:, : dataset.problem(trials.clusters).neighbours],
            baseline_of(trials)(trials.dataset.x),
            caveat,
            repeated,
        )

    def write(self, trials: FinishedTrials) -> None:
        ensemble, vote = self.ensemble, self.ensemble.consensus
        facts = {
            "trials": trials.fingerprint,
            "members": [row["trial"] for row in ensemble.members],
            "winner": ensemble.winner and ensemble.winner["trial"],
            "caveat": self.caveat,
            "repeated_columns": self.repeated_columns,
        }
        arrays: dict[str, Any] = {
            "facts": np.array(json.dumps(facts)),
            "weights": ensemble.weights,
            "assignments": vote.assignments,
            "confidence": vote.confidence,
            "agreement": vote.agreement,
            "neighbours": self.neighbours,
            "baseline": self.baseline,
        } | ({} if ensemble.runner_up is None else {"runner_up": ensemble.runner_up})
        np.savez(file := io.BytesIO(), **arrays)
        trials.trial_log.store.write(layout.basis_file(trials.condition.number), file.getvalue())

    @classmethod
    def stored(cls, trials: FinishedTrials) -> "Basis | None":
        """None unless it is that of these very trials."""
        try:
            content = trials.trial_log.store.read(layout.basis_file(trials.condition.number))
            arrays = dict(np.load(io.BytesIO(content)))
        except (FileNotFoundError, EOFError, ValueError, BadZipFile):
            return None
        facts, rows = json.loads(str(arrays["facts"])), {r["trial"]: r for r in trials.ranked}
        if facts["trials"] != trials.fingerprint:
            return None
        ensemble = Ensemble(
            [rows[number] for number in facts["members"]],
            arrays["weights"],
            Consensus(arrays["assignments"], arrays["confidence"], arrays["agreement"]),
            rows.get(facts["winner"]),
            arrays.get("runner_up"),
        )
        rest = (
            arrays["neighbours"],
            arrays["baseline"],
            facts["caveat"],
            facts["repeated_columns"],
        )
        return cls(ensemble, *rest)


def baseline_of(trials: FinishedTrials) -> Callable[[Samples], np.ndarray]:
    return fit_kmeans(
        trials.dataset.x, trials.clusters, derive_seed(trials.condition.seed, "kmeans")
    )


def with_distances(trials: FinishedTrials, ensemble: Ensemble) -> Dataset:
    """The samples without labels. Photos are replaced by the leading trial's features."""
    dataset, device = trials.dataset, trials.device
    if not dataset.kind.traits.needs_learned_features:
        return dataset.without_labels
    encoder = trials.method(trials.lead_of(ensemble)).encoder
    fitted = outputs_for(encoder, dataset.x, sampled_rows(len(dataset), EXAMINED_ROWS), device)
    _, reduce = fit_components(fitted, COMPONENTS_OF_PHOTOS, seed=0)
    return Dataset(np.concatenate([*map(reduce, forward_in_batches(encoder, dataset.x, device))]))


def _with_every_cluster(trials: FinishedTrials, ensemble: Ensemble, dataset: Dataset) -> Consensus:
    voted = ensemble.consensus.assignments
    filled = without_empty_clusters(voted, trials.clusters, dataset.x)
    if np.array_equal(filled, voted):
        return ensemble.consensus
    members = np.stack([trials.assignments(row) for row in ensemble.members])
    return tally(members, ensemble.weights, filled, trials.clusters)


def _caveat(trials: FinishedTrials, assignments: np.ndarray) -> tuple[Caveat | None, list[str]]:
    rows, prepared = sampled_rows(len(assignments), EXAMINED_ROWS), trials.data.preprocessing
    if isinstance(prepared.layout, VectorLayout) and prepared.scaling:
        columns = prepared.layout.column_names[prepared.scaling.kept]
        if repeated := repeated_columns(trials.dataset.x[rows], columns, assignments[rows]):
            return "discrete columns", repeated
    found = trials.data.chosen_evidence
    if not (
        found
        and found.leak
        and found.noise_leak is not None
        and has_no_gaps(found.leak, found.noise_leak)
    ):
        return None, []
    # The features of one category depend on each other, however unrelated it is to the rest.
    unrelated = prepared.scaling.unrelated if prepared.scaling else []
    x = np.delete(trials.dataset.x[rows].reshape(len(rows), -1), unrelated, axis=1)
    return "no gaps" if has_dependent_columns(x) else "noise", []
