"""A batch of labelled embeddings as pairs, which is how SCoRe's losses see it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import torch
from torch import Tensor

from training.learning.losses.masking import logsumexp_where, mean_where, off_diagonal

Kernel = Literal["cosine", "rbf", "euclidean"]

BASE_TEMPERATURE = 0.07
MIN_SQUARED_DISTANCE = 1e-12


@dataclass(frozen=True)
class LabelledPairs:
    embeddings: Tensor
    """With rows of unit length."""

    labels: Tensor
    temperature: float
    weight: float
    """λ."""

    kernel: Kernel = "cosine"
    bandwidth: float | None = None
    anchors: Tensor | None = None
    """The rows that have a term in SupCon and in SCoRe's per-anchor losses. By default all."""

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def same_class(self) -> Tensor:
        return self.labels[:, None] == self.labels

    @cached_property
    def positives(self) -> Tensor:
        return self.same_class & off_diagonal(len(self), self.labels)

    @cached_property
    def negatives(self) -> Tensor:
        return ~self.same_class

    @cached_property
    def has_positive(self) -> Tensor:
        return self.positives.any(dim=1)

    def mean_of_anchors(self, terms: Tensor, *, needs_positive: bool) -> Tensor:
        if self.anchors is None:
            return mean_where(terms, self.has_positive) if needs_positive else terms.mean()
        return mean_where(
            terms, self.anchors & self.has_positive if needs_positive else self.anchors
        )

    @cached_property
    def cosines(self) -> Tensor:
        return self.embeddings @ self.embeddings.T

    @cached_property
    def squared_distances(self) -> Tensor:
        return (2 - 2 * self.cosines).clamp_min(0) * off_diagonal(len(self), self.labels)

    @cached_property
    def distances(self) -> Tensor:
        # The root of 0 has no finite gradient.
        roots = self.squared_distances.clamp_min(MIN_SQUARED_DISTANCE).sqrt()
        return torch.where(self.squared_distances > MIN_SQUARED_DISTANCE, roots, 0)

    @cached_property
    def similarities(self) -> Tensor:
        if self.kernel == "rbf":
            return (-self.squared_distances / (self.bandwidth or self.embeddings.shape[1])).exp()
        if self.kernel == "euclidean":
            return 1 - self.distances / self.distances.max().clamp_min(MIN_SQUARED_DISTANCE)
        return self.cosines

    @cached_property
    def logits(self) -> Tensor:
        """The logarithm of E in the per-anchor losses."""
        return (self.similarities - 1) / self.temperature

    @cached_property
    def log_negatives(self) -> Tensor:
        return logsumexp_where(self.logits, self.negatives)

    @property
    def kappa(self) -> float:
        return self.temperature / BASE_TEMPERATURE
