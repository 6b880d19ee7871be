"""The sample of rows on which every trial is measured, under each scaling that suits the data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from torch import nn

from training.clustering.embeddings import fit_components
from training.core.dataset import USUAL_NEIGHBOURS, Dataset
from training.core.neighbours.approximate import MAX_EXACT_ROWS
from training.core.neighbours.exact import MAX_NEIGHBOURS, adjacency
from training.core.sampling import distinct_rows, sampled_rows
from training.networks.hog import GradientHistograms
from training.networks.inference import outputs_for
from training.selection.validity.spaces import spaces_of

MAX_ROWS = 3000
MIN_ROWS = 4
COMPONENTS = 40
MAX_COLUMNS = 64
LEVELS = 4
TINY = 1e-9


@dataclass(frozen=True)
class Geometry:
    """The sample's principal components under one scaling, and their k-NN graph."""

    points: np.ndarray
    neighbours: np.ndarray
    distances: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray) -> "Geometry":
        points = fit_components(features, COMPONENTS, seed=0)[0].astype(float)
        if features.shape[1] > COMPONENTS:  # The lengths now show only how much was dropped.
            points = normalize(points)
        points -= points.mean(axis=0)
        points /= np.sqrt(points.var(axis=0).sum() + TINY)
        search = NearestNeighbors(n_neighbors=min(MAX_NEIGHBOURS, len(points) - 1))
        distances, neighbours = search.fit(points).kneighbors()
        return cls(points, neighbours, distances + TINY)

    @cached_property
    def covariance(self) -> np.ndarray:
        return self.points.T @ self.points / len(self.points)

    @cached_property
    def is_mutual(self) -> np.ndarray:
        """For each edge, whether its start is among the 20 nearest of its end."""
        near, rows = self.neighbours[:, : 2 * USUAL_NEIGHBOURS], np.arange(len(self.points))
        return (near[near] == rows[:, None, None]).any(axis=2)

    @cached_property
    def spanning_tree(self) -> sparse.coo_array:
        """The minimum spanning tree of the graph, with each edge's length."""
        edges = adjacency(self.neighbours)
        edges.data[:] = self.distances.ravel()
        return minimum_spanning_tree(edges).tocoo()

    @cached_property
    def log_radius(self) -> np.ndarray:
        """High where the samples lie thin."""
        return np.log(self.distances[:, :USUAL_NEIGHBOURS].mean(axis=1))


@dataclass(frozen=True)
class Reference:
    rows: np.ndarray
    """No two are duplicates, and their order does not depend on the input's."""

    geometries: list[Geometry]
    levels: np.ndarray
    """For the columns that vary most, each value's quartile."""

    is_discrete: np.ndarray
    is_whole: bool

    @classmethod
    def of(cls, dataset: Dataset) -> "Reference":
        if cls not in dataset.derived:
            dataset.derived[cls] = cls.measure(dataset, MAX_ROWS)
        return dataset.derived[cls]

    @property
    def clearest(self) -> int:
        """The geometry with the most mutual neighbours, and so the fewest hubs."""
        return int(np.argmax([geometry.is_mutual.mean() for geometry in self.geometries]))

    @classmethod
    def measure(cls, dataset: Dataset, most: int) -> "Reference":
        pool = sampled_rows(len(dataset), most if len(dataset) > MAX_EXACT_ROWS else len(dataset))
        distinct = pool[distinct_rows(dataset.x[pool])[0][:most]]
        rows = distinct if len(distinct) >= MIN_ROWS else pool[:most]
        layers = spaces_of(dataset)
        if dataset.kind.traits.has_hog:
            layers = [*layers[-1:], GradientHistograms(dataset.sample_shape)]

        def features(layer: nn.Module) -> np.ndarray:
            cpu = torch.device("cpu")
            return outputs_for(layer.to(cpu), dataset.x, rows, cpu).reshape(len(rows), -1)

        geometries = [Geometry.of(features(layer)) for layer in layers]
        is_whole = len(pool) == len(dataset) and len(rows) < most
        return cls(rows, geometries, *_quartiles(features(nn.Identity())), is_whole)


def _quartiles(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    counts = 1 + (np.diff(np.sort(x, axis=0), axis=0) > 0).sum(axis=0)
    columns = np.argsort(-(x != np.median(x, axis=0)).sum(axis=0), kind="stable")[:MAX_COLUMNS]
    x = x[:, columns]
    borders = np.quantile(x, np.arange(1, LEVELS) / LEVELS, axis=0)[:, None]
    is_above = (x > borders) | ((x == borders) & (borders == x.max(axis=0)))
    return is_above.sum(axis=0), counts[columns] <= LEVELS + 1
