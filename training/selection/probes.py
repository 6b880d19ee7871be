"""Judges frozen features by simple classifiers that are fitted to the training labels."""

from dataclasses import dataclass

import numpy as np
import torch
from sklearn.metrics import recall_score
from sklearn.neighbors import KNeighborsClassifier
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from training.core.dataset import UNLABELLED
from training.learning.heartbeat import beat

NEIGHBOURS = 5
PROBE_BATCH = 1000
FIRST_RATE, LAST_RATE = 1e-2, 1e-6
WEIGHT_DECAY = 5e-6


@dataclass(frozen=True)
class LabelledFeatures:
    features: Tensor
    labels: Tensor

    @classmethod
    def of(cls, features: Tensor, labels: np.ndarray) -> "LabelledFeatures":
        known = labels != UNLABELLED
        return cls(features[known], torch.tensor(labels[known], dtype=torch.int64))


def knn_predictions(training: LabelledFeatures, features: Tensor) -> np.ndarray:
    """An unweighted vote by Euclidean distance. A tie goes to the lowest class."""
    voter = KNeighborsClassifier(min(NEIGHBOURS, len(training.labels)), algorithm="brute")
    return voter.fit(training.features.numpy(), training.labels.numpy()).predict(features.numpy())


def knn_scores(training: LabelledFeatures, held_out: LabelledFeatures) -> dict[str, float]:
    return _scores("knn", knn_predictions(training, held_out.features), held_out)


def fit_linear_probe(
    training: LabelledFeatures, epochs: int, seed: int, device: torch.device
) -> nn.Linear:
    features, labels = training.features.to(device), training.labels.to(device)
    # The problem is convex, so it can start from 0 and leave the trial's random state alone.
    probe = nn.utils.skip_init(nn.Linear, features.shape[1], int(labels.max()) + 1, device=device)
    for parameter in probe.parameters():
        nn.init.zeros_(parameter)
    optimiser = torch.optim.Adam(probe.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    generator = torch.Generator().manual_seed(seed)
    for rate in np.geomspace(FIRST_RATE, LAST_RATE, epochs):
        optimiser.param_groups[0]["lr"] = float(rate)
        for rows in torch.randperm(len(labels), generator=generator).to(device).split(PROBE_BATCH):
            optimiser.zero_grad()
            cross_entropy(probe(features[rows]), labels[rows]).backward()
            optimiser.step()
        beat()
    return probe.cpu().requires_grad_(False)


def linear_scores(probe: nn.Linear, held_out: LabelledFeatures) -> dict[str, float]:
    best = probe(held_out.features).topk(min(5, probe.out_features)).indices
    in_top_five = (best == held_out.labels[:, None]).any(dim=1).double().mean().item()
    return _scores("linear", best[:, 0].numpy(), held_out) | {"linear_top5": in_top_five}


def _scores(probe: str, predicted: np.ndarray, held_out: LabelledFeatures) -> dict[str, float]:
    labels = held_out.labels.numpy()
    balanced = recall_score(labels, predicted, labels=np.unique(labels), average="macro")
    return {
        f"{probe}_acc": float((predicted == labels).mean()),
        f"{probe}_balanced_acc": float(balanced),
    }
