"""Where the training data lies, so that a model can tell novel rows and data in another unit."""

from collections.abc import Mapping

import numpy as np
import torch
from sklearn.metrics import pairwise_distances_argmin, pairwise_distances_argmin_min
from torch import Tensor, nn

from training.core.neighbours.exact import adjacency
from training.core.sampling import distinct_rows
from training.data.prepare.column_scalings import Columns
from training.data.prepare.scaling import WIDEST_SPAN

MAX_SUPPORT_ROWS = 4000
ROWS_PER_LANDMARK = 6
MIN_ROWS_AT_LANDMARK = 3
"""A landmark with fewer may stand among outliers, and would give away its rows."""

FOLDS = 5
ENOUGH_LEFT_OUT = 600
COMMON_SHARE = 0.08
"""Copies of one row count once, unless they are this share of the data."""

USUAL_SHARES = (0.97, 0.985)
"""Outliers begin at Tukey's fence, but at least and at most these shares of rows lie within it."""

PERCENTILES = np.array([*range(100), 99.9, 100])


class Support(nn.Module):
    """Balls around landmarks. A row that lies in none of them is an outlier."""

    gain: Tensor
    landmarks: Tensor
    radii: Tensor
    low: Tensor
    high: Tensor
    """The ends of each feature's usual values."""

    def __init__(self, buffers: Mapping[str, Tensor]) -> None:
        super().__init__()
        for name, values in buffers.items():
            self._buffers[name] = values.float()

    @classmethod
    def fit(cls, x: np.ndarray) -> "Support":
        columns = Columns(np.sort(x, axis=0))
        gain = columns.linear("robust", np.ones(x.shape[1]))[1][0]
        gain = np.where(columns.span > 0, gain, 1 / WIDEST_SPAN).astype(np.float32)
        points = _without_rare_copies(x * gain)
        distances = _left_out_distances(points)
        lower, upper, least, most = np.quantile(distances, [0.25, 0.75, *USUAL_SHARES])
        radius = max(np.clip(upper + 1.5 * (upper - lower), least, most), 1e-3)
        landmarks, ratios = _landmarks(points), distances / radius
        buffers = {
            "gain": gain,
            "landmarks": landmarks,
            "radii": np.full(len(landmarks), radius),
            "low": columns.usual.min(axis=0).filled(0),
            "high": columns.usual.max(axis=0).filled(0),
            # The last is far out, so that rows beyond all training rows keep their order.
            "percentiles": [*np.percentile(ratios, PERCENTILES[:-1]), 1000 * max(ratios.max(), 1)],
        }
        return cls({name: torch.tensor(np.array(values)) for name, values in buffers.items()})

    def covering(self, x: np.ndarray) -> "Support":
        """With landmarks for these rows too."""
        landmarks = torch.tensor(_landmarks(_without_rare_copies(x * self.gain.numpy())))
        more = {"landmarks": landmarks, "radii": self.radii[:1].repeat(len(landmarks))}
        buffers = self.state_dict()
        return Support(buffers | {n: torch.cat([buffers[n], own]) for n, own in more.items()})

    def forward(self, x: Tensor) -> Tensor:
        """The distance to the nearest landmark, in radii. Above 1, the row is an outlier."""
        distances = torch.cdist(x * self.gain, self.landmarks) / self.radii
        return distances.amin(dim=1).nan_to_num(torch.inf)

    def novelty(self, distances: np.ndarray) -> np.ndarray:
        """As a percentile of the training rows', or NaN if it has none."""
        if "percentiles" not in self._buffers:
            return np.full(len(distances), np.nan)
        return np.interp(distances, self.get_buffer("percentiles").cpu().numpy(), PERCENTILES)


def _without_rare_copies(x: np.ndarray) -> np.ndarray:
    """In a random order. A clump of identical bad readings must not get a landmark."""
    distinct, copy_of = distinct_rows(x)
    is_common = np.bincount(copy_of) >= COMMON_SHARE * len(x)
    rows = np.union1d(distinct, np.flatnonzero(is_common[copy_of]))
    return x[np.random.default_rng(0).permutation(rows)]


def _left_out_distances(x: np.ndarray) -> np.ndarray:
    found: list[float] = []
    for fold in np.array_split(np.arange(len(x)), min(FOLDS, len(x))):
        if len(found) < ENOUGH_LEFT_OUT:
            landmarks = _landmarks(np.delete(x, fold, axis=0) if len(x) > 1 else x)
            found += pairwise_distances_argmin_min(x[fold], landmarks)[1].tolist()
    return np.array(found)


def _landmarks(x: np.ndarray) -> np.ndarray:
    """A few rounds of k-means from the first rows, which drop the cells that are too small."""
    centres = x[: max(1, len(x) // ROWS_PER_LANDMARK)]
    for least in (1, 2, MIN_ROWS_AT_LANDMARK):
        cells = adjacency(pairwise_distances_argmin(x, centres)[:, None], len(centres))
        sizes = cells.sum(axis=0)
        is_kept = sizes >= min(least, sizes.max())
        centres = (cells.T @ x)[is_kept] / sizes[is_kept, None]
    return centres
