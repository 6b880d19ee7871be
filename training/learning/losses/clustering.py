"""Soft clustering with balanced codes (Caron et al., 2020; L2 and L3 in ConCURL)."""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

from training.learning.losses.precision import full_precision

MIN_LOGIT = -30
"""Smaller codes would lead to denormal numbers, with which a CPU is slow."""


@full_precision
def prototype_scores(embeddings: Tensor, prototypes: Tensor) -> Tensor:
    """Cosines between embeddings (..., width) and prototypes, whose rows have unit length."""
    return normalize(embeddings, dim=-1) @ prototypes.T


@full_precision
def sinkhorn(scores: Tensor, epsilon: float = 0.05, iterations: int = 3) -> Tensor:
    """Turn scores (..., samples, clusters) into codes that use all clusters about equally.

    Each sample's code sums to 1 and carries no gradient. The work is done on logarithms,
    because exp(score / epsilon) overflows.
    """
    log_codes = scores.detach() / epsilon
    for _ in range(iterations):
        log_codes = log_codes - log_codes.logsumexp(dim=-2, keepdim=True)
        log_codes = log_codes - log_codes.logsumexp(dim=-1, keepdim=True)
    return log_codes.exp()


class UnbalancedTransport:
    """`sinkhorn` for (samples, clusters), with the clusters' scales to the power `balance`.

    Each batch starts from the last one's scales. From 1, a few rounds would not reach equal sizes.
    """

    def __init__(self, clusters: int, epsilon: float, balance: float) -> None:
        self._scales, self._epsilon, self._balance = torch.ones(clusters), epsilon, balance

    def codes(self, scores: Tensor, iterations: int = 3) -> Tensor:
        logits = (scores.detach() - scores.detach().amax(dim=1, keepdim=True)) / self._epsilon
        kernel = logits.clamp_min(MIN_LOGIT).exp()
        for _ in range(iterations):
            scales = ((1 / (kernel @ self._scales)) @ kernel) ** -self._balance
            self._scales = (scales / scales.max()).clamp_min(math.exp(MIN_LOGIT))
        return normalize(kernel * self._scales, p=1, eps=0)


@full_precision
def swapped_prediction_loss(scores: Tensor, codes: Tensor, temperature: float = 0.1) -> Tensor:
    """Cross-entropy of each view's scores against the other view's codes.

    `codes` is (2, samples, clusters). With `scores` of the same shape this is the soft
    clustering loss. With (2, samples, clusters, M), as `RandomTransforms` gives them, it is the
    consensus loss: the mean over the M transforms.
    """
    targets = codes.flip(0) if scores.ndim == codes.ndim else codes.flip(0).unsqueeze(-1)
    return -(targets * (scores / temperature).log_softmax(dim=2)).sum(dim=2).mean()
