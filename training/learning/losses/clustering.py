"""Soft clustering with balanced codes (Caron et al., 2020; L2 and L3 in ConCURL)."""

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


def unbalanced_codes(scores: Tensor, epsilon: float, balance: float, iterations: int = 3) -> Tensor:
    """Unbalanced transport: `sinkhorn` for (samples, clusters), with scalings to the `balance`."""
    logits = (scores - scores.amax(dim=1, keepdim=True)) / epsilon
    kernel, scales = logits.clamp_min(MIN_LOGIT).exp(), scores.new_ones(scores.shape[1])
    for _ in range(iterations):
        scales = ((1 / (kernel @ scales)) @ kernel) ** -balance
        scales = scales / scales.mean()
    return normalize(kernel * scales, p=1, eps=0)


@full_precision
def swapped_prediction_loss(scores: Tensor, codes: Tensor, temperature: float = 0.1) -> Tensor:
    """Cross-entropy of each view's scores against the other view's codes.

    `codes` is (2, samples, clusters). With `scores` of the same shape this is the soft
    clustering loss. With (2, samples, clusters, M), as `RandomTransforms` gives them, it is the
    consensus loss: the mean over the M transforms.
    """
    targets = codes.flip(0) if scores.ndim == codes.ndim else codes.flip(0).unsqueeze(-1)
    return -(targets * (scores / temperature).log_softmax(dim=2)).sum(dim=2).mean()
