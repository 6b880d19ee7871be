"""SCoRe's own losses (Majee et al., ICML 2024). The set forms are sums, not yet divided."""

import torch
from torch import Tensor

from training.learning.losses.labelled_pairs import LabelledPairs
from training.learning.losses.masking import logsumexp_where, sum_where


def fl_cf(pairs: LabelledPairs) -> Tensor:
    """Each row's similarity to the nearest row of each other class; smooth unless τ is 0."""
    # A class has the column of its first row. Counting the classes would make the host wait.
    firsts = pairs.same_class.byte().argmax(dim=1)
    is_class = firsts == torch.arange(len(pairs), device=firsts.device)
    similarities, columns = pairs.similarities, firsts.expand(len(pairs), -1)
    per_class = torch.zeros_like(similarities)
    nearest = per_class.scatter_reduce(1, columns, similarities, "amax", include_self=False)
    if pairs.temperature:
        nearest = nearest.detach()
        closeness = ((similarities - nearest.gather(1, columns)) / pairs.temperature).exp()
        sums = per_class.scatter_add(1, columns, closeness).masked_fill(~is_class, 1)
        nearest = nearest + pairs.temperature * sums.log()
    return sum_where(nearest, pairs.negatives & is_class).sum()


def fl_sf(pairs: LabelledPairs) -> Tensor:
    return fl_cf(pairs) + len(pairs)


def gc_cf(pairs: LabelledPairs) -> Tensor:
    return pairs.weight * sum_where(pairs.similarities, pairs.negatives).sum()


def gc_sf(pairs: LabelledPairs) -> Tensor:
    similarities = pairs.similarities
    return torch.where(pairs.negatives, similarities, -pairs.weight * similarities).sum()


def logdet_sf(pairs: LabelledPairs) -> Tensor:
    # With the other entries at 0, the determinant is the product of those of the classes.
    return _regularised_logdet(pairs.similarities * pairs.same_class, pairs.weight)


def logdet_cf(pairs: LabelledPairs) -> Tensor:
    return logdet_sf(pairs) - _regularised_logdet(pairs.similarities, pairs.weight)


def _regularised_logdet(matrix: Tensor, weight: float) -> Tensor:
    """Not by Cholesky, since the Euclidean kernel need not be positive definite."""
    identity = torch.eye(len(matrix), dtype=matrix.dtype, device=matrix.device)
    return torch.linalg.slogdet(matrix + weight * identity).logabsdet


def fl_anchor(pairs: LabelledPairs) -> Tensor:
    return pairs.kappa * pairs.mean_of_anchors(pairs.log_negatives, needs_positive=False)


def gc_sf_anchor(pairs: LabelledPairs) -> Tensor:
    log_weight = (pairs.logits.new_ones(()) * pairs.weight).log()
    within = logsumexp_where(pairs.logits, pairs.positives) + log_weight
    return pairs.kappa * pairs.mean_of_anchors(pairs.log_negatives - within, needs_positive=True)


def gc_cf_anchor(pairs: LabelledPairs) -> Tensor:
    cuts = pairs.log_negatives.exp() / pairs.positives.sum(dim=1).clamp_min(1)
    return pairs.kappa * pairs.weight * pairs.mean_of_anchors(cuts, needs_positive=True)
