"""SCoRe's losses and their baselines, by name."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from training.core.errors import listing, near_miss
from training.learning.losses import metric_learning, submodular
from training.learning.losses.labelled_pairs import Kernel, LabelledPairs
from training.learning.losses.precision import full_precision


@dataclass(frozen=True)
class _Loss:
    compute: Callable[[LabelledPairs], Tensor]
    temperature: float = 0.1
    weight: float = 1.0
    takes_kernel: bool = False
    power: int = 0
    """The sum grows as this power of the number of rows."""


LOSSES = {
    "fl_anchor": _Loss(submodular.fl_anchor, 0.7, takes_kernel=True),
    "fl_cf": _Loss(submodular.fl_cf, 0.7, takes_kernel=True, power=1),
    "fl_sf": _Loss(submodular.fl_sf, 0.7, takes_kernel=True, power=1),
    "gc_cf_anchor": _Loss(submodular.gc_cf_anchor, 0.7, takes_kernel=True),
    "gc_sf_anchor": _Loss(submodular.gc_sf_anchor, 0.7, takes_kernel=True),
    "gc_cf": _Loss(submodular.gc_cf, takes_kernel=True, power=2),
    "gc_sf": _Loss(submodular.gc_sf, takes_kernel=True, power=2),
    "logdet_cf": _Loss(submodular.logdet_cf, weight=0.5, takes_kernel=True, power=1),
    "logdet_sf": _Loss(submodular.logdet_sf, weight=0.5, takes_kernel=True, power=1),
    "supcon": _Loss(metric_learning.supcon),
    "submod_supcon": _Loss(metric_learning.submod_supcon),
    "triplet": _Loss(metric_learning.triplet),
    "submod_triplet": _Loss(metric_learning.submod_triplet),
    "snn": _Loss(metric_learning.snn),
    "submod_snn": _Loss(metric_learning.submod_snn, 0.7),
    "npairs": _Loss(metric_learning.npairs),
    "lifted": _Loss(metric_learning.lifted),
    "multi_similarity": _Loss(metric_learning.multi_similarity),
    "opl": _Loss(metric_learning.opl, 0.7),
}


@full_precision
def score_loss(
    name: str,
    embeddings: Tensor,
    labels: Tensor,
    *,
    temperature: float | None = None,
    weight: float | None = None,
    kernel: Kernel = "cosine",
    bandwidth: float | None = None,
    summed: bool = False,
) -> Tensor:
    """The loss `name` of embeddings (rows, width), which are scaled to unit length here.

    `temperature` (τ) and `weight` (λ) default to the loss's own. At τ = 0, `fl_cf` and `fl_sf`
    take the hard maximum. The baselines use the cosine whatever `kernel` is. The set forms are
    divided by the number of rows, or of pairs for graph cut, unless `summed`. A batch of one class
    gives 0.
    """
    if name not in LOSSES:
        raise ValueError(f"unknown loss '{name}'.{near_miss(name, LOSSES)} Use {listing(LOSSES)}.")
    # Not an `if`, which would make the host wait for a GPU.
    has_classes = (labels != labels[0]).any()
    embeddings = torch.where(has_classes, embeddings, embeddings.detach())
    pairs, loss = pairs_for(name, embeddings, labels, temperature, weight), LOSSES[name]
    pairs = replace(pairs, kernel=kernel if loss.takes_kernel else "cosine", bandwidth=bandwidth)
    divisor = 1 if summed else len(pairs) ** loss.power
    return torch.where(has_classes, loss.compute(pairs) / divisor, 0)


def pairs_for(
    name: str, embeddings: Tensor, labels: Tensor, temperature: float | None, weight: float | None
) -> LabelledPairs:
    """With the loss's own τ and λ where none is given."""
    loss = LOSSES[name]
    return LabelledPairs(
        normalize(embeddings, dim=1),
        labels,
        temperature=loss.temperature if temperature is None else temperature,
        weight=loss.weight if weight is None else weight,
    )
