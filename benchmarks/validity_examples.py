"""What the estimators of `validity` are fitted to: a problem's indices, and its true scores."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import torch

from training.clustering.consensus import renumbered, vote
from training.clustering.ensembles import cluster_stability
from training.clustering.metrics import adjusted_rand
from training.clustering.partitions import Graph
from training.clustering.structure import usual_counts
from training.core.sampling import sampled_rows
from training.selection.validity.accuracy import estimator_for
from training.selection.validity.confidence import signs_of_confidence
from training.selection.validity.indices import measure
from training.selection.validity.levels import Levels
from training.selection.validity.vote import posterior_vote

from candidate_pools import KINDS, candidate_pool, prepared, problem
from estimator_fitting import Candidates

FOLDS = 4
MEMBERS = 16
ROWS_FOR_CONFIDENCE = 100
WEIGHTS = {"real": 4, "resampled": 3, "many": 2}
WEIGHTS_FOR_COUNTS = {"real": 4, "resampled": 2, "copies": 2, "groups": 1.5}
WEIGHT_OF_A_STEEP_TAIL = 0.3
"""A few classes of very unequal sizes are rarer among the real sets than among the others."""


@dataclass(frozen=True)
class Example:
    name: str
    source: str
    estimator: str
    candidates: Candidates

    @property
    def kind(self) -> str:
        return kind_of(self.name)

    @property
    def fold(self) -> int:
        """Problems that share samples are in one fold."""
        has_real_rows = self.kind in ("real", "drawn", "resampled", "many")
        return zlib.crc32((self.source if has_real_rows else self.name).encode()) % FOLDS


def kind_of(name: str) -> str:
    return next((kind for kind in KINDS if name.startswith(f"{kind} ")), "real")


def is_right(assignments: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return renumbered(assignments, labels, labels.max() + 1) == labels


def of_accuracy(cache: Path, name: str) -> Example:
    pool = candidate_pool(name, cache)
    found, sizes = pool.candidates.values(), np.bincount(pool.labels)
    estimator = estimator_for(pool.dataset)
    is_steep = len(sizes) <= 4 and sizes.min() < sizes.max() / 4 and estimator == "many features"
    candidates = Candidates(
        pd.DataFrame(measure(each, pool.dataset, pool.clusters) for each in found),
        np.array([is_right(each, pool.labels).mean() for each in found]),
        WEIGHTS.get(kind_of(name), WEIGHT_OF_A_STEEP_TAIL if is_steep else 1),
    )
    return Example(name, pool.source, estimator, candidates)


def of_ari(name: str) -> Example:
    """Its candidates have every number of clusters."""
    source, data = problem(name)
    dataset = prepared(data).train.dataset
    levels = Levels(dataset, usual_counts(dataset, 2), seed=0)
    _, cuts, signs = levels.measured()
    scores = [max(adjusted_rand(cut, data.labels[levels.rows]), 0) for cut in cuts]
    candidates = Candidates(
        pd.DataFrame(signs), np.array(scores), WEIGHTS_FOR_COUNTS.get(kind_of(name), 1)
    )
    return Example(name, source, estimator_for(dataset), candidates)


def of_confidence(cache: Path, name: str, expected: np.ndarray) -> pd.DataFrame:
    """Some rows' signs after the vote, given each candidate's expected accuracy."""
    pool = candidate_pool(name, cache)
    rows = [
        {"objective": score, "settings": settings, "assignments": assignments}
        for score, (settings, assignments) in zip(expected, pool.candidates.items(), strict=True)
    ]
    trials = SimpleNamespace(
        ranked=sorted(rows, key=lambda row: -row["objective"]),
        assignments=lambda row: row["assignments"],
        max_members=MEMBERS,
        dataset=pool.dataset,
        clusters=pool.clusters,
        device=torch.device("cpu"),
    )
    ensemble = posterior_vote(trials)
    members = np.stack([row["assignments"] for row in ensemble.members])
    voted = vote(members, ensemble.weights, pool.clusters).assignments
    right = is_right(ensemble.consensus.assignments, pool.labels)
    scores = {"vote": is_right(voted, pool.labels).mean(), "vote and LDA": right.mean()}
    signs = signs_of_confidence(
        ensemble.consensus,
        Graph.of(pool.dataset, pool.clusters),
        cluster_stability(trials, ensemble.consensus.assignments),
        ensemble.weights @ [row["objective"] for row in ensemble.members],
    )
    table = pd.DataFrame(signs | scores | {"right": right, "name": name})
    return table.iloc[sampled_rows(len(table), ROWS_FOR_CONFIDENCE)]
