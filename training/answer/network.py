"""A model's parts as one network, for the fitted rows, for new data and for ONNX alike."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from training.answer.grouping import EVERY_OUTPUT, Grouping
from training.answer.parts import Parts


class Found(NamedTuple):
    """What the network says of some samples. One that could not be read has NaN throughout."""

    clusters: np.ndarray
    distances: np.ndarray
    """From the training data. Above 1 is an outlier, and NaN means that the model cannot tell."""

    confidence: np.ndarray
    leaves: np.ndarray
    """The nearest leaf of each of the head's outputs."""

    probabilities: np.ndarray
    embeddings: np.ndarray
    points: np.ndarray
    """Where distances are measured: the prepared vectors, or the embeddings of images."""


class AnswerNetwork(nn.Module):
    """Takes prepared samples."""

    leaves_by_output: Tensor
    cluster_of_leaf: Tensor
    centres: Tensor | None

    def __init__(self, parts: Parts) -> None:
        super().__init__()
        grouping = parts.grouping or Grouping.plain(parts.head.out_features)
        self.rescale = parts.preprocessing.rescale or nn.Identity()
        self.encoder, self.head, self.support = parts.encoder, parts.head, parts.support
        self._smoothing = parts.smoothing
        shape = parts.preprocessing.sample_shape
        widths = [parts.encoder.width, parts.encoder.width if shape[1:] else shape[0]]
        self._widths = [3, parts.head.out_features, grouping.columns, *widths]
        owners = np.array(grouping.outputs)
        outputs = range(parts.head.out_features)
        leaves = [np.flatnonzero(np.isin(owners, [output, EVERY_OUTPUT])) for output in outputs]
        padded = np.stack([np.resize(own, max(map(len, leaves))) for own in leaves])
        self.register_buffer("leaves_by_output", torch.tensor(padded))
        self.register_buffer("cluster_of_leaf", torch.tensor(grouping.clusters))
        self.register_buffer("centres", parts.leaf_centres)

    @property
    def width(self) -> int:
        return sum(self._widths)

    def answer(self, samples: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the cluster, the probabilities, the embedding and the leaves."""
        rescaled = self.rescale(samples)
        embedding = self.encoder(rescaled)
        shares = self.head(embedding).softmax(dim=1)
        shares = (1 - self._smoothing) * shares + self._smoothing / self.head.out_features
        leaves = self._nearest_leaves(measured(rescaled, embedding))
        clusters = self.cluster_of_leaf[leaves]
        empty = shares[:, :1].new_zeros(1, self._widths[2]).repeat(samples.shape[0], 1)
        # By the best output and not the best sum, so that a merge takes no other cluster's rows.
        cluster = clusters.gather(1, shares.argmax(dim=1, keepdim=True))[:, 0]
        return cluster, empty.scatter_add(1, clusters, shares), embedding, leaves

    def forward(self, samples: Tensor) -> Tensor:
        """All in one tensor, which `found_in` takes apart."""
        cluster, probabilities, embedding, leaves = self.answer(samples)
        confidence = probabilities.gather(1, cluster[:, None])
        points = measured(samples, embedding)
        distances = self.support(points) if self.support else torch.full_like(confidence, torch.nan)
        parts = [cluster, distances, confidence, leaves, probabilities, embedding, points]
        return torch.column_stack([part.float() for part in parts])

    def found_in(self, outputs: np.ndarray) -> Found:
        first, leaves, shares, *rest = np.split(outputs, np.cumsum(self._widths[:-1]), axis=1)
        probabilities = shares / shares.sum(axis=1, keepdims=True, dtype=float)
        clusters, distances, confidence = first.astype(float).T
        return Found(clusters, distances, confidence.clip(max=1), leaves, probabilities, *rest)

    def _nearest_leaves(self, x: Tensor) -> Tensor:
        if self.centres is None:
            return self.leaves_by_output[:, 0].expand(x.shape[0], -1)
        nearness = 2 * x @ self.centres.T - self.centres.square().sum(dim=1)
        places = nearness[:, self.leaves_by_output].argmax(dim=2)
        return self.leaves_by_output.T.gather(0, places)


def measured(samples: Tensor, embedding: Tensor) -> Tensor:
    """An embedding can hide how far a vector is. Between pixels, distance says little."""
    return samples if samples.ndim == 2 else embedding
