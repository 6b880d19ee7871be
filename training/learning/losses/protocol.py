"""PROTOCOL's contrastive losses (Xue et al., ICML 2025). Each is for one view."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from training.learning.losses.joint_embedding import simclr_loss
from training.learning.losses.masking import logsumexp_where, off_diagonal, sum_where
from training.learning.losses.precision import full_precision

MIN_SHARE = 1e-9


@full_precision
def feature_loss(
    features: Tensor,
    consensus: Tensor,
    structure: Tensor,
    temperature: float = 0.5,
    plan: Tensor | None = None,
) -> Tensor:
    """Match each sample's features to its consensus, sparing samples that `structure` links.

    With a transport `plan` this is the rebalanced form, which asks more of small clusters.
    """
    features, consensus = normalize(features, dim=1), normalize(consensus, dim=1)
    positives = (features * consensus).sum(dim=1) / temperature
    if plan is not None:
        positives = positives + _log_shares(plan)[plan.argmax(dim=1)]
    rows = torch.cat([features, consensus])
    damping = ((1 - structure.square()) / temperature).repeat(2, 2)
    others = off_diagonal(len(features), rows).repeat(2, 2)
    negatives = logsumexp_where(rows @ rows.T * damping, others).view(2, -1)
    return (torch.logaddexp(positives, negatives) - positives).mean()


def class_alignment_loss(
    probabilities: Tensor, consensus_probabilities: Tensor, temperature: float = 1.0
) -> Tensor:
    """Each cluster's column must pick the same cluster's column in the other matrix."""
    return simclr_loss(torch.stack([probabilities.T, consensus_probabilities.T]), temperature)


@full_precision
def rebalanced_class_loss(
    probabilities: Tensor,
    plan: Tensor,
    temperature: float = 0.5,
    positive_weight: float | Tensor = 0.8,
) -> Tensor:
    """Draw together samples of one pseudo-label. `positive_weight` is the paper's w(p⁺)."""
    labels = plan.argmax(dim=1)
    cluster_logits = plan.detach() + _log_shares(plan)
    similarities = probabilities @ probabilities.T / temperature
    others = off_diagonal(len(plan), plan)
    alike = others & (labels[:, None] == labels)
    everything = torch.logaddexp(
        cluster_logits.logsumexp(dim=1), logsumexp_where(similarities, others)
    )
    own_cluster = cluster_logits.gather(1, labels[:, None]).squeeze(1)
    pulled = (1 - positive_weight) * own_cluster + positive_weight * sum_where(similarities, alike)
    total_weight = (1 - positive_weight) + positive_weight * alike.sum(dim=1).to(plan)
    return (everything - pulled / total_weight).mean()


def view_coefficients(view_weights: Tensor) -> Tensor:
    """The half of the views with the least weight in the consensus gets the larger coefficient."""
    views = len(view_weights)
    half = (views + 1) // 2
    ranks = view_weights.argsort(stable=True).argsort()
    heavy = sum_where(view_weights, ranks >= views - half)
    return torch.where(ranks < half, heavy, 1 - heavy) * 2 / (views * (views - 1))


def _log_shares(plan: Tensor) -> Tensor:
    shares = one_hot(plan.argmax(dim=1), plan.shape[1]).to(plan).mean(dim=0)
    return (shares + MIN_SHARE).log()
