"""Applies what the user has said, in hints and edits, to the trials' vote."""

from copy import deepcopy
from functools import partial

import numpy as np
import pyarrow.compute as pc
import torch
from scipy.special import logit, softmax
from torch import nn

from orchestration.answering.basis import Basis, with_distances
from orchestration.answering.finished_trials import FinishedTrials
from orchestration.revisions.answer import rows_of
from orchestration.revisions.new_hints import in_stored_numbers, roles_of
from results.storage.manifest import Revision
from training.answer.hints.groups import Groups, with_hints
from training.answer.hints.level import level_for
from training.answer.hints.similarity import Similarity, diffused_noise
from training.answer.leaves import Features
from training.answer.numbering import with_edits
from training.clustering.ensembles import MAX_CANDIDATES
from training.core.neighbours.exact import adjacency
from training.networks.inference import outputs_for

TEMPERATURE = 0.5
"""Of the softmax over the trials' expected accuracies. Far more trials count than in the vote."""

MIN_WEIGHT = 0.002
SCALINGS = ("robust", "rank", "cosine", "tfidf")


def revised(trials: FinishedTrials, basis: Basis) -> tuple[Groups, Revision]:
    vote, hints = basis.ensemble.consensus, trials.data.hints
    revision = trials.revision.model_copy(update={"trials": trials.fingerprint, "level_moves": 0})
    groups = Groups(vote.assignments, vote.confidence)
    if not (hints or revision.edited or revision.names):
        return groups, revision.model_copy(update={"clusters": trials.clusters})
    stored = rows_of(trials.trial_log.store, "predictions", trials.condition.number)
    stored = stored.filter(pc.field("split") == "train")
    previous = stored["cluster"].to_numpy() if len(stored) else vote.assignments
    unused = max(revision.clusters, trials.clusters, int(previous.max()) + 1)
    features, start = _features(trials, basis) if hints else [], vote.assignments
    if hints and len(trials.data.evidence) > 1 and not (revision.edited or revision.names):
        votes = map(trials.assignments, basis.ensemble.members)
        start = level_for(hints, start, features[0], basis.neighbours, votes, trials.data.evidence)
    start = with_edits(start, previous, revision.edited, unused)
    groups = Groups(start, vote.confidence, revision.names)
    if hints:
        similarity = _similarity(trials, basis, features)
        groups = with_hints(
            groups, revision.edited, hints, roles_of(trials.data.kept_hints), similarity
        )
    return in_stored_numbers(groups, previous, unused, revision), revision


def _similarity(trials: FinishedTrials, basis: Basis, features: list[Features]) -> Similarity:
    rows = trials.ranked[:MAX_CANDIDATES]
    logits = -np.log1p(np.arange(len(rows)))  # Other objectives have no known scale.
    if trials.data.objective.is_calibrated:
        logits = logit([row["objective"] for row in rows]) / TEMPERATURE
    weights = softmax(logits)
    kept = np.flatnonzero(weights > MIN_WEIGHT)
    clusterings = [trials.assignments(rows[n]) for n in kept]
    diffused = diffused_noise(adjacency(basis.neighbours))
    return Similarity.of(clusterings, weights[kept] / weights[kept].sum(), diffused, features)


def _features(trials: FinishedTrials, basis: Basis) -> list[Features]:
    dataset, cpu = with_distances(trials, basis.ensemble), torch.device("cpu")
    layers = [dataset.rescalings[name] for name in SCALINGS if name in dataset.suited_rescalings]
    flat = (
        nn.Sequential(deepcopy(each).to(cpu), nn.Flatten()) for each in layers or [nn.Identity()]
    )
    features: list[Features] = [partial(outputs_for, each, dataset.x, device=cpu) for each in flat]
    scaling = trials.data.preprocessing.scaling
    if scaling and scaling.unrelated:  # The user's groups may follow such a column after all.
        features.append(lambda rows: dataset.x[rows][:, scaling.unrelated])
    return features
