"""Fits the model that is saved: an encoder, a calibrated head, the leaves and the support."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from orchestration.answering.finished_trials import FinishedTrials
from results.tables.parquet import Row
from training.answer.calibration import Calibration, chances_of
from training.answer.grouping import Grouping
from training.answer.head import FittedHead, Front, HeadFitter, Targets
from training.answer.hints.groups import Groups
from training.answer.leaves import leaf_centres
from training.answer.network import AnswerNetwork
from training.answer.parts import Parts
from training.answer.support import MAX_SUPPORT_ROWS, Support
from training.core.dataset import Dataset
from training.core.sampling import sampled_from_each
from training.data.prepare.column_scalings import COLUMN_SCALINGS
from training.networks.encoders import Architecture
from training.networks.inference import forward_in_batches, outputs_for


class ModelAnswers(NamedTuple):
    assignments: np.ndarray
    confidence: np.ndarray
    distances: np.ndarray
    leaves: np.ndarray


@dataclass(frozen=True)
class FittedModel:
    parts: Parts
    embedder: nn.Module
    """From prepared samples to the trial's own features."""

    device: torch.device

    def answers(self, dataset: Dataset, clusters: np.ndarray | None = None) -> ModelAnswers:
        """With `clusters`, each sample gets the nearest leaf of its entry there."""
        network, parts, start = AnswerNetwork(self.parts).to(self.device), [], 0
        grouping = self.parts.grouping or Grouping.plain(self.parts.head.out_features)
        output_of = np.zeros(grouping.columns, int)
        output_of[grouping.clusters] = grouping.outputs
        for outputs in forward_in_batches(network, dataset.x, self.device):
            found = network.found_in(outputs)
            own = found.clusters.astype(int)
            wanted = own if clusters is None else clusters[start : start + len(own)]
            leaves = found.leaves[np.arange(len(own)), output_of[wanted]].astype(int)
            parts.append((own, found.confidence, found.distances, leaves))
            start += len(own)
        return ModelAnswers(*map(np.concatenate, zip(*parts, strict=True)))

    def points(self, dataset: Dataset, rows: np.ndarray) -> np.ndarray:
        """Where the model measures the distances of these samples."""
        if not dataset.kind.traits.are_images:
            return dataset.x[rows]
        network = Front(self.parts.preprocessing.rescale, self.parts.encoder).network
        return outputs_for(network.to(self.device), dataset.x, rows, self.device)


def fit_clustering_model(
    trials: FinishedTrials, lead: Row, groups: Groups, columns: int, *, is_revised: bool
) -> FittedModel:
    """`columns` is one more than the highest number that a cluster has had."""
    clusters, outputs = np.unique(groups.assignments, return_inverse=True)
    own = Front(trials.rescale(lead), trials.method(lead).encoder)
    fronts = _fronts_for_a_revision(own, trials.dataset) if is_revised else [own]
    targets = Targets(outputs, groups.confidence, len(clusters))
    fitted = HeadFitter(trials.dataset.x, targets, trials.device).fit(fronts)
    # Hinted rows are harder than new ones will be, as `ask` picks them.
    hinted = trials.data.hints.rows if trials.data.hints else np.empty(0)
    is_usual = ~np.isin(fitted.held_out, hinted) | (len(hinted) > len(outputs) / 2)
    rows, scores = fitted.held_out[is_usual], fitted.held_out_scores[is_usual]
    calibration = Calibration.fit(
        scores, chances_of(scores, outputs[rows], groups.confidence[rows])
    )
    measure = fitted.front.network if _are_images(trials) else fitted.front.rescale or nn.Identity()
    features = partial(
        outputs_for, measure.to(trials.device), trials.dataset.x, device=trials.device
    )
    centres, owners = leaf_centres(features, outputs)
    grouping = Grouping(
        outputs=owners.tolist(),
        clusters=clusters[owners].tolist(),
        columns=columns,
        names=dict(groups.names),
    )
    parts = _parts(trials, fitted, calibration, outputs)
    parts = replace(parts, grouping=grouping, leaf_centres=torch.tensor(centres))
    return FittedModel(parts, own.network, trials.device)


def fit_classifier(trials: FinishedTrials, lead: Row, targets: Targets) -> FittedModel:
    """It is calibrated on the validation split's own labels."""
    own, validation = (
        Front(trials.rescale(lead), trials.method(lead).encoder),
        trials.dataset.validation,
    )
    fitted, device = HeadFitter(trials.dataset.x, targets, trials.device).fit([own]), trials.device
    assert validation is not None
    assert validation.labels is not None
    network, rows = nn.Sequential(fitted.front.network, fitted.head), validation.labelled_rows
    scores = outputs_for(network.to(device), validation.x, rows, device)
    calibration = Calibration.fit(scores, 1.0 * (scores.argmax(axis=1) == validation.labels[rows]))
    classes = trials.condition.task.output_names(trials.data.train.classes)
    parts = replace(_parts(trials, fitted, calibration, targets.outputs), classes=classes)
    return FittedModel(parts, own.network, device)


def _fronts_for_a_revision(own: Front, dataset: Dataset) -> list[Front]:
    """A trial's encoder or scaling may have lost what tells the user's groups apart."""
    if dataset.kind.traits.needs_learned_features:
        return [own]
    rescale = own.rescale
    if rescale and rescale.name in COLUMN_SCALINGS:
        rescale = deepcopy(dataset.rescalings["robust"])
    plain = Front(rescale, Architecture("input").build(dataset.sample_shape))
    return [plain] if own.encoder.architecture == plain.encoder.architecture else [own, plain]


def _are_images(trials: FinishedTrials) -> bool:
    return trials.dataset.kind.traits.are_images


def _parts(
    trials: FinishedTrials, fitted: FittedHead, calibration: Calibration, outputs: np.ndarray
) -> Parts:
    x, device, front = trials.dataset.x, trials.device, fitted.front
    rows = sampled_from_each(outputs, MAX_SUPPORT_ROWS)
    measured = (
        outputs_for(front.network.to(device), x, rows, device) if _are_images(trials) else x[rows]
    )
    with torch.no_grad():
        for values in fitted.head.parameters():
            values.mul_(calibration.sharpness)
    return Parts(
        replace(trials.data.preprocessing, rescale=front.rescale),
        front.encoder,
        fitted.head,
        support=Support.fit(measured),
        smoothing=calibration.smoothing,
    )
