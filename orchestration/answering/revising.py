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
from results.storage.manifest import Revision
from training.answer.hints.groups import Groups, Roles, with_hints
from training.answer.hints.similarity import Features, Similarity
from training.answer.numbering import numbered_like, with_edits
from training.clustering.ensembles import MAX_CANDIDATES
from training.networks.inference import outputs_for

TEMPERATURE = 0.5
"""Of the softmax over the trials' expected accuracies. Far more trials count than in the vote."""

MIN_WEIGHT = 0.002
SCALINGS = ("robust", "rank", "cosine", "tfidf")


def revised(trials: FinishedTrials, basis: Basis) -> tuple[Groups, Revision]:
    vote, hints = basis.ensemble.consensus, trials.data.hints
    revision = trials.revision.model_copy(update={"trials": trials.fingerprint})
    groups = Groups(vote.assignments, vote.confidence)
    if not (hints or revision.edited or revision.names):
        return groups, revision.model_copy(update={"clusters": trials.clusters})
    stored = rows_of(trials.trial_log.store, "predictions", trials.condition.number)
    stored = stored.filter(pc.field("split") == "train")
    previous = stored["cluster"].to_numpy() if len(stored) else vote.assignments
    unused = max(revision.clusters, trials.clusters, int(previous.max()) + 1)
    start = with_edits(vote.assignments, previous, revision.edited, unused)
    groups = Groups(start, vote.confidence, revision.names)
    if hints:
        roles = np.array([hint.role for hint in trials.data.kept_hints])
        of_hints = Roles(is_correction=roles == "correction", teaches=roles != "own row")
        groups = with_hints(groups, revision.edited, hints, of_hints, _similarity(trials, basis))
    groups = numbered_like(groups, previous, unused)
    living, own_names = np.unique(groups.assignments).tolist(), set(revision.names.values())
    revision.names = {number: name for number, name in groups.names.items() if name in own_names}
    revision.edited = [number for number in revision.edited if number in living]
    revision.clusters = max(unused, living[-1] + 1)
    return groups, revision


def _similarity(trials: FinishedTrials, basis: Basis) -> Similarity:
    rows = trials.ranked[:MAX_CANDIDATES]
    logits = -np.log1p(np.arange(len(rows)))  # Other objectives have no known scale.
    if trials.data.objective.is_calibrated:
        logits = logit([row["objective"] for row in rows]) / TEMPERATURE
    weights = softmax(logits)
    kept = np.flatnonzero(weights > MIN_WEIGHT)
    clusterings = [trials.assignments(rows[n]) for n in kept]
    features = _features(trials, basis)
    return Similarity.of(
        clusterings, weights[kept] / weights[kept].sum(), basis.neighbours, features
    )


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
