"""The ensemble stage: from a condition's trials to its answer, its model and their tables."""

import contextlib
from dataclasses import replace

import torch

from orchestration.answering.answer_tables import AnswerTables, ClusterTables
from orchestration.answering.basis import Basis
from orchestration.answering.finished_trials import FinishedTrials
from orchestration.answering.model_fitting import (
    fit_classifier,
    fit_clustering_model,
)
from orchestration.answering.revising import revised
from orchestration.answering.structured_stage import StructuredStage
from orchestration.revisions.answer import Answer
from training.answer.head import Targets
from training.answer.hints.groups import Groups
from training.core.dataset import Dataset


def answer_on(device: torch.device, dataset: Dataset, rest: FinishedTrials) -> Answer:
    """Trials may have fitted on the card in half precision, where this stage does not."""
    trials = replace(rest, data=rest.data.holding(dataset))
    if device.type != "cpu":
        with contextlib.suppress(torch.OutOfMemoryError):
            return _answer(replace(trials, device=device))
    return _answer(trials)


def _answer(trials: FinishedTrials) -> Answer:
    task = trials.condition.task
    if task.structure:
        return StructuredStage(trials, task.structure).answer()
    return _classes(trials) if task.trains_on_labels else _clusters(trials)


def _classes(trials: FinishedTrials) -> Answer:
    ensemble = trials.condition.task.combine(trials, trials.data.objective)
    mean = ensemble.consensus
    targets = Targets(mean.assignments, mean.confidence, trials.clusters, mean.probabilities)
    model = fit_classifier(trials, trials.lead_of(ensemble), targets)
    groups = Groups(mean.assignments, mean.confidence, dict(enumerate(model.parts.classes or ())))
    return AnswerTables(trials, ensemble, groups, model).answer()


def _clusters(trials: FinishedTrials) -> Answer:
    if (basis := Basis.stored(trials) if trials.is_round_of_hints else None) is None:
        (basis := Basis.of(trials)).write(trials)
    groups, revision = revised(trials, basis)
    has_new_numbers = groups.assignments.max() >= trials.clusters
    is_revised = bool(trials.data.hints or revision.edited or has_new_numbers)
    lead = trials.lead_of(basis.ensemble)
    model = fit_clustering_model(trials, lead, groups, revision.clusters, is_revised=is_revised)
    return replace(
        ClusterTables(trials, basis, groups, model, is_revised).answer(), revision=revision
    )
