"""Where the training data lies, so that a model can tell outliers and data in another unit."""

from collections.abc import Mapping

import numpy as np
import torch
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import pairwise_distances_argmin, pairwise_distances_argmin_min
from torch import Tensor, nn

from training.data.prepare.column_scalings import Columns

MAX_FITTED_ROWS = 4000
LANDMARKS = 64
ROWS_PER_LANDMARK = 25
MIN_ROWS_AT_LANDMARK = 5
"""A landmark with fewer may stand among outliers."""

MIN_LIMIT = 2.0
"""In many dimensions all distances are nearly equal, and Tukey's fence would be too near."""


class Support(nn.Module):
    """Balls around landmarks in each cluster. A row that lies in none of them is an outlier."""

    gain: Tensor
    landmarks: Tensor
    radii: Tensor
    low: Tensor
    high: Tensor
    """The ends of each feature's usual values."""

    def __init__(self, buffers: Mapping[str, Tensor]) -> None:
        super().__init__()
        for name in ("gain", "landmarks", "radii", "low", "high"):
            self.register_buffer(name, buffers[name].float())

    @classmethod
    def fit(cls, x: np.ndarray, assignments: np.ndarray) -> "Support":
        columns = Columns(np.sort(x, axis=0))
        gain = columns.linear("robust", np.ones(x.shape[1]))[1][0]
        gain = np.where(gain > 0, gain, 1)
        parts = [(x * gain)[assignments == cluster] for cluster in np.unique(assignments)]
        landmarks = [_landmarks(part, LANDMARKS * len(part) // len(x)) for part in parts]
        distances = [
            pairwise_distances_argmin_min(*pair)[1] for pair in zip(parts, landmarks, strict=True)
        ]
        # The spread of a few rows, or of copies of one row, says too little about a cluster.
        floor = max(np.concatenate(distances).mean() / 2, 1e-3)
        scales = [max(np.median(own), floor) for own in distances]
        ratios = np.concatenate([own / scale for own, scale in zip(distances, scales, strict=True)])
        lower, upper = np.quantile(ratios, [0.25, 0.75])
        limit = max(upper + 3 * (upper - lower), MIN_LIMIT)
        buffers = {
            "gain": gain,
            "landmarks": np.concatenate(landmarks),
            "radii": limit * np.repeat(scales, list(map(len, landmarks))),
            "low": columns.usual.min(axis=0).filled(0),
            "high": columns.usual.max(axis=0).filled(0),
        }
        return cls({name: torch.tensor(values) for name, values in buffers.items()})

    def forward(self, x: Tensor) -> Tensor:
        """Whether each row is an outlier."""
        return ~(torch.cdist(x * self.gain, self.landmarks) <= self.radii).any(dim=1)


def _landmarks(x: np.ndarray, most: int) -> np.ndarray:
    """The medians of the cells around k-means++ seeds. An outlier would pull a mean away."""
    seeds, _ = kmeans_plusplus(x, max(1, min(most, len(x) // ROWS_PER_LANDMARK)), random_state=0)
    cells = pairwise_distances_argmin(x, seeds)
    sizes = np.bincount(cells)
    kept = np.flatnonzero(sizes >= min(MIN_ROWS_AT_LANDMARK, sizes.max()))
    return np.stack([np.median(x[cells == cell], axis=0) for cell in kept])


class WithOutliers(nn.Module):
    """Takes prepared samples. Returns the embedding, and a last column that is 1 for an outlier."""

    def __init__(self, embedder: nn.Module, support: Support | None) -> None:
        super().__init__()
        self.embedder = embedder
        self.support = support

    def forward(self, samples: Tensor) -> Tensor:
        embedding = self.embedder(samples)
        if self.support is None:
            flags = torch.full_like(embedding[:, 0], torch.nan)
        else:  # An embedding can hide how far a vector is. Between pixels, distance says little.
            flags = self.support(samples if samples.ndim == 2 else embedding).to(embedding.dtype)
        return torch.column_stack([embedding, flags])
