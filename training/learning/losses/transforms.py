"""ConCURL's ensemble of fixed random transforms of the embedding space."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from training.learning.losses.precision import full_precision

MIN_NORM = 1e-12


class RandomTransforms(nn.Module):
    """M matrices that are drawn once and never trained.

    `matrices` is (M, projection width, width), or (M, width) for diagonal matrices.
    """

    matrices: Tensor
    is_present: Tensor
    pads_with_zeros = True
    """In a fused pass, to the largest M and projection width. Rows of zeros change no cosine."""

    def __init__(self, matrices: Tensor) -> None:
        super().__init__()
        self.register_buffer("matrices", matrices)
        self.register_buffer("is_present", matrices.new_ones(len(matrices)), persistent=False)

    def spread(self, codes: Tensor) -> Tensor:
        """(..., M) targets, under which a mean over all transforms is one without the padding."""
        return codes.unsqueeze(-1) * (self.is_present / self.is_present.mean())

    @classmethod
    def projections(cls, count: int, width: int, projection_width: int) -> "RandomTransforms":
        return cls(torch.randn(count, projection_width, width) / projection_width**0.5)

    @classmethod
    def diagonals(cls, count: int, width: int) -> "RandomTransforms":
        return cls(torch.randn(count, width))

    @full_precision
    def forward(self, embeddings: Tensor, prototypes: Tensor) -> Tensor:
        """Cosines (..., clusters, M) between transformed embeddings and transformed prototypes.

        Since (Az)·c = z·(Aᵀc), the few prototypes are carried back into the embedding space,
        and all M sets of scores come from one matrix product. Only the lengths need Az.
        """
        matrices = self.matrices
        if matrices.ndim == 2:
            carried_back = normalize(prototypes[:, None] * matrices, dim=-1) * matrices
            squared_lengths = embeddings.square() @ matrices.square().T
            lengths = squared_lengths.clamp_min(MIN_NORM**2).sqrt()
        else:
            projected = normalize(torch.einsum("kd,mpd->kmp", prototypes, matrices), dim=-1)
            carried_back = torch.einsum("kmp,mpd->kmd", projected, matrices)
            transformed = (embeddings @ matrices.flatten(0, 1).T).unflatten(-1, matrices.shape[:2])
            lengths = transformed.norm(dim=-1).clamp_min(MIN_NORM)
        products = (embeddings @ carried_back.flatten(0, 1).T).unflatten(-1, carried_back.shape[:2])
        return products / lengths.unsqueeze(-2)
