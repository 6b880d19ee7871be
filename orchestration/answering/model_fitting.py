"""Fits the model that is saved: a trial's encoder, a head, and the data's support."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import softmax
from torch import nn

from orchestration.answering.finished_trials import FinishedTrials
from results.tables.parquet import Row
from training.answer.head import HeadFitter
from training.answer.parts import Parts
from training.answer.support import MAX_FITTED_ROWS, Support, WithOutliers
from training.clustering.consensus import Consensus, most_probable
from training.core.dataset import Dataset
from training.core.sampling import sampled_from_each
from training.networks.inference import forward_in_batches, outputs_for


@dataclass(frozen=True)
class FittedModel:
    parts: Parts
    embedder: nn.Module
    """From prepared samples to the trial's own features."""

    device: torch.device

    def answers(self, dataset: Dataset) -> tuple[Consensus, np.ndarray]:
        """Its clusters or classes for prepared samples, and which of them are outliers."""
        parts, outliers = self.parts, []
        embedder = nn.Sequential(parts.preprocessing.rescale or nn.Identity(), parts.encoder)
        network = WithOutliers(embedder, parts.support).to(self.device)
        weight, bias = (tensor.detach().cpu().numpy() for tensor in parts.head.parameters())

        def probabilities(outputs: np.ndarray) -> np.ndarray:
            outliers.append(outputs[:, -1] == 1)
            return softmax(outputs[:, :-1] @ weight.T + bias, axis=1)

        batches = forward_in_batches(network, dataset.x, self.device)
        return most_probable(map(probabilities, batches)), np.concatenate(outliers)


def fit_model(trials: FinishedTrials, row: Row, consensus: Consensus) -> FittedModel:
    data, x, device = trials.data, trials.dataset.x, trials.device
    own, rescale = trials.method(row).encoder, trials.rescale(row)
    layers = rescale or nn.Identity()
    encoder, head = HeadFitter(layers, x, consensus, data.clusters, device).encoder_and_head(own)
    rows = sampled_from_each(consensus.assignments, MAX_FITTED_ROWS)
    measured = nn.Sequential(layers, encoder) if trials.dataset.kind.traits.are_images else None
    features = outputs_for(measured.to(device), x, rows, device) if measured else x[rows]
    support = Support.fit(features, consensus.assignments[rows])
    classes = trials.condition.task.output_names(data.train.classes)
    parts = Parts(replace(data.preprocessing, rescale=rescale), encoder, head, classes, support)
    return FittedModel(parts, nn.Sequential(layers, own), device)
