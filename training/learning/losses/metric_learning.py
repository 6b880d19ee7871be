"""The losses that SCoRe is compared with, and its submodular variants of three of them."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad, relu

from training.learning.losses.labelled_pairs import BASE_TEMPERATURE, LabelledPairs
from training.learning.losses.masking import logsumexp_where, mean_where, sum_where
from training.learning.losses.precision import full_precision

TRIPLET_MARGIN = 0.05
SNN_FLOOR = 1e-5
OPL_FLOOR = 1e-6


def supcon(pairs: LabelledPairs) -> Tensor:
    everyone = logsumexp_where(pairs.logits, pairs.positives | pairs.negatives)
    alike = sum_where(pairs.logits, pairs.positives) / pairs.positives.sum(dim=1).clamp_min(1)
    return pairs.kappa * pairs.mean_of_anchors(everyone - alike, needs_positive=True)


def submod_supcon(pairs: LabelledPairs) -> Tensor:
    alike = sum_where(pairs.logits, pairs.positives) / len(pairs)
    return pairs.kappa * (pairs.log_negatives - alike).mean()


def triplet(pairs: LabelledPairs) -> Tensor:
    """Sorting each anchor's negatives gives the sum over all triplets without a cube of them."""
    limits = pairs.distances + TRIPLET_MARGIN
    beyond_reach = 3  # Unit rows are at most 2 apart.
    rivals = pairs.distances.masked_fill(pairs.same_class, beyond_reach).sort(dim=1).values
    closer = torch.searchsorted(rivals.detach(), limits.detach()) * pairs.positives
    their_distances = pad(rivals.cumsum(dim=1), (1, 0)).gather(1, closer)
    return (closer * limits - their_distances).sum() / closer.sum().clamp_min(1)


def submod_triplet(pairs: LabelledPairs) -> Tensor:
    gaps = pairs.similarities.square() - 1
    per_anchor = sum_where(gaps, pairs.negatives) - sum_where(gaps, pairs.positives)
    return per_anchor.mean() / BASE_TEMPERATURE


def snn(pairs: LabelledPairs) -> Tensor:
    closeness = pairs.logits.exp()
    alike, unlike = (sum_where(closeness, among) for among in (pairs.positives, pairs.negatives))
    shares = SNN_FLOOR + alike / (SNN_FLOOR + alike + unlike)
    return mean_where(-shares.log(), pairs.has_positive)


def submod_snn(pairs: LabelledPairs) -> Tensor:
    # As the authors have it, each masked entry adds exp(0).
    spread = (pairs.positives * pairs.squared_distances / pairs.temperature).logsumexp(dim=1)
    overlap = (pairs.negatives * pairs.similarities / pairs.temperature).logsumexp(dim=1)
    return pairs.kappa * (spread + overlap).mean()


def npairs(pairs: LabelledPairs) -> Tensor:
    return mean_where(_softplus(pairs.log_negatives[:, None] - pairs.logits), pairs.positives)


def lifted(pairs: LabelledPairs) -> Tensor:
    rivals = logsumexp_where(1 - pairs.distances, pairs.negatives)
    excess = relu(pairs.distances + torch.logaddexp(rivals[:, None], rivals))
    return mean_where(excess.square() / 2, pairs.positives)


def multi_similarity(pairs: LabelledPairs) -> Tensor:
    margins = pairs.similarities - 0.5
    alike = _softplus(logsumexp_where(-2 * margins, pairs.positives)) / 2
    unlike = _softplus(logsumexp_where(50 * margins, pairs.negatives)) / 50
    return (alike + unlike).mean()


def opl(pairs: LabelledPairs) -> Tensor:
    alike, unlike = (
        sum_where(pairs.similarities, among).sum() / (among.sum().to(pairs.cosines) + OPL_FLOOR)
        for among in (pairs.positives, pairs.negatives)
    )
    return 1 + (unlike / 2 - alike) / pairs.temperature


@full_precision
def focal_loss(logits: Tensor, labels: Tensor, gamma: float = 2.0) -> Tensor:
    """Lin et al., 2017. It is cross-entropy at `gamma` 0."""
    errors = cross_entropy(logits, labels, reduction="none")
    doubts = (-torch.expm1(-errors)).clamp_min(torch.finfo(errors.dtype).tiny)
    return (doubts**gamma * errors).mean()


def _softplus(values: Tensor) -> Tensor:
    """Torch's own turns linear at 20, which costs digits."""
    return torch.logaddexp(values, torch.zeros_like(values))
