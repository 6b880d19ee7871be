"""Fits the last layer of a model to the consensus."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from training.consensus import Consensus
from training.encoders import Encoder
from training.inference import forward_in_batches

MOST_FITTED_ROWS = 50_000
MOST_ITERATIONS = 300
PENALTY = 0.1
"""On the squared weights, against the summed loss of all samples."""


def fit_head(
    encoder: Encoder, x: np.ndarray, consensus: Consensus, clusters: int, device: torch.device
) -> nn.Linear:
    """Logistic regression on the encoder's features.

    It learns classifiers' mean probabilities, or a vote in which doubtful samples count for less.
    """
    rows = _fitted_rows(consensus.assignments, clusters)
    outputs = forward_in_batches(encoder.to(device), x[rows], device)
    features = torch.from_numpy(np.concatenate(list(outputs))).to(device)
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
        clusters,
    )
    head = nn.Linear(encoder.width, clusters)
    head.load_state_dict({"weight": weight / spread, "bias": bias - (weight / spread) @ centre})
    return head


def _fitted_rows(assignments: np.ndarray, clusters: int) -> np.ndarray:
    """A sample of large data, with some rows of even the smallest cluster."""
    order = np.random.default_rng(0).permutation(len(assignments))
    shuffled = assignments[order]
    of_each = [order[shuffled == cluster][:20] for cluster in range(clusters)]
    return np.unique(np.concatenate([order[:MOST_FITTED_ROWS], *of_each]))


def _regress(x: Tensor, targets: Tensor, weights: Tensor, clusters: int) -> tuple[Tensor, Tensor]:
    weight = x.new_zeros(clusters, x.shape[1], requires_grad=True)
    bias = x.new_zeros(clusters, requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [weight, bias], max_iter=MOST_ITERATIONS, history_size=20, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        errors = cross_entropy(x @ weight.T + bias, targets, reduction="none")
        total = (weights @ errors + PENALTY * weight.square().sum()) / len(x)
        total.backward()
        return total.detach()

    optimiser.step(loss)
    return weight.detach(), bias.detach()
