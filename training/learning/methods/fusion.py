"""PROTOCOL's structure block and consensus: attention across the samples of a batch."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, normalize

FEED_FORWARD_WIDTH = 256


class Fused(NamedTuple):
    structure: Tensor
    """G: (samples, samples)."""

    refined: Tensor
    """S: (samples, views, width)."""

    view_weights: Tensor
    consensus: Tensor
    """U, with rows of unit length."""

    probabilities: Tensor


class Fusion(nn.Module):
    def __init__(
        self,
        views: int,
        width: int,
        consensus_width: int,
        clusters: int,
        dropout: float,
        feed_forward_width: int = FEED_FORWARD_WIDTH,
    ) -> None:
        super().__init__()
        joint = views * width
        self.dropout = nn.Dropout(dropout)
        self.first_norm = nn.LayerNorm(joint)
        self.second_norm = nn.LayerNorm(joint)
        self.queries_keys_values = nn.Linear(joint, 3 * joint)
        self.attended = nn.Linear(joint, joint)
        self.feed_forward = nn.Sequential(
            nn.Linear(joint, feed_forward_width),
            nn.ReLU(),
            self.dropout,
            nn.Linear(feed_forward_width, joint),
        )
        self.per_view = nn.ModuleList(nn.Linear(width, width) for _ in range(views))
        self.view_logits = nn.Parameter(torch.zeros(views))
        self.consensus = nn.Linear(width, consensus_width)
        self.cluster_head = nn.Linear(consensus_width, clusters)

    def forward(self, latents: Tensor) -> Fused:
        """`latents` is (samples, views, width)."""
        joint = latents.flatten(1)
        queries, keys, values = self.queries_keys_values(self.first_norm(joint)).chunk(3, dim=1)
        structure = self.dropout((queries @ keys.T / joint.shape[1] ** 0.5).softmax(dim=1))
        # The authors do apply the same LayerNorm twice.
        mixed = self.first_norm(joint + self.dropout(self.attended(structure @ values)))
        refined = self.second_norm(mixed + self.dropout(self.feed_forward(mixed))).view_as(latents)
        weights = self.view_logits.softmax(dim=0)
        mapped = [leaky_relu(layer(refined[:, view])) for view, layer in enumerate(self.per_view)]
        consensus = normalize(self.consensus(torch.stack(mapped, dim=2) @ weights), dim=1)
        probabilities = self.cluster_head(consensus).softmax(dim=1)
        return Fused(structure, refined, weights, consensus, probabilities)
