"""Fits the last layer of a model to the consensus."""

import numpy as np
import torch
from sklearn.cluster import MiniBatchKMeans
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from training.clustering.consensus import Consensus
from training.core.disk_array import Samples
from training.core.sampling import sampled_from_each
from training.networks.encoders import Architecture, Encoder
from training.networks.inference import outputs_for

MAX_HEAD_ROWS = 50_000
LANDMARKS = 256
ENOUGH_AGREEMENT = 0.98
MAX_ITERATIONS = 300
PENALTY = 0.1
"""On the squared weights, against the summed loss of all samples."""


class HeadFitter:
    """Fits a model's linear head to the consensus, by logistic regression."""

    def __init__(
        self,
        rescale: nn.Module,
        x: Samples,
        consensus: Consensus,
        clusters: int,
        device: torch.device,
    ) -> None:
        self._rows = sampled_from_each(consensus.assignments, MAX_HEAD_ROWS)
        self._rescale = rescale
        self._x = x
        self._consensus = consensus
        self._clusters = clusters
        self._device = device

    def encoder_and_head(self, winners: Encoder) -> tuple[Encoder, nn.Linear]:
        """The winner's encoder, or k-means landmarks if it has none and the head fits badly."""
        head, agreement = self._fit(winners)
        if winners.architecture == Architecture("input") and agreement < ENOUGH_AGREEMENT:
            landmarks = self._landmarks(winners)
            curved_head, curved_agreement = self._fit(landmarks)
            if curved_agreement > agreement:
                return landmarks, curved_head
        return winners, head

    def _features(self, encoder: Encoder) -> np.ndarray:
        network = nn.Sequential(self._rescale, encoder).to(self._device)
        return outputs_for(network, self._x, self._rows, self._device)

    def _landmarks(self, flatten: Encoder) -> Encoder:
        x = self._features(flatten)
        count = min(max(LANDMARKS, self._clusters), len(x) // 2)
        model = MiniBatchKMeans(count, n_init=1, random_state=0).fit(x)
        encoder = Architecture("landmarks", count).build(self._x.shape[1:])
        spread = max(model.inertia_ / len(x), 1e-6)
        state = {"0.centres": model.cluster_centers_, "0.spread": spread}
        encoder.load_state_dict({name: torch.tensor(value) for name, value in state.items()})
        return encoder

    def _fit(self, encoder: Encoder) -> tuple[nn.Linear, float]:
        """Logistic regression on the encoder's features, and how often it follows the consensus.

        It learns classifiers' mean probabilities, or a vote in which doubtful samples count less.
        """
        consensus, rows, device = self._consensus, self._rows, self._device
        features = torch.from_numpy(self._features(encoder)).to(device)
        centre, spread = features.mean(dim=0), features.std(dim=0)
        # A unit that is nearly silent on this data must not be amplified for other data.
        spread = spread.clamp_min(max(0.1 * spread.mean().item(), 1e-12))
        if consensus.probabilities is None:
            targets, weights = consensus.assignments[rows], consensus.confidence[rows]
        else:
            targets, weights = consensus.probabilities[rows], np.ones(len(rows))
        weight, bias = _regress(
            (features - centre) / spread,
            torch.tensor(targets, device=device),
            torch.tensor(weights, device=device, dtype=torch.float32),
            self._clusters,
        )
        weight, bias = weight / spread, bias - (weight / spread) @ centre
        head = nn.Linear(encoder.width, self._clusters)
        head.load_state_dict({"weight": weight, "bias": bias})
        predicted = (features @ weight.T + bias).argmax(dim=1).cpu().numpy()
        return head, float((predicted == consensus.assignments[rows]).mean())


def _regress(x: Tensor, targets: Tensor, weights: Tensor, clusters: int) -> tuple[Tensor, Tensor]:
    weight = x.new_zeros(clusters, x.shape[1], requires_grad=True)
    bias = x.new_zeros(clusters, requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [weight, bias], max_iter=MAX_ITERATIONS, history_size=20, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        errors = cross_entropy(x @ weight.T + bias, targets, reduction="none")
        total = (weights @ errors + PENALTY * weight.square().sum()) / len(x)
        total.backward()
        return total.detach()

    optimiser.step(loss)
    return weight.detach(), bias.detach()
