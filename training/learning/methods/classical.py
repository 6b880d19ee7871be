"""Methods that only fit: the baselines of a comparison, and the cheap trials of a pool."""

import warnings
from abc import abstractmethod
from typing import Literal

import numpy as np
from pydantic import Field
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from training.clustering import hierarchies
from training.clustering.embeddings import (
    MAX_FITTED_ROWS,
    Assign,
    by_nearest,
    diffused,
    eigenvectors,
    fit_components,
    on_the_sphere,
    self_tuned,
)
from training.clustering.kmeans import fit_kmeans
from training.clustering.memo import memoised
from training.clustering.partitions import Graph
from training.core.dataset import Problem
from training.core.errors import InputError
from training.core.neighbours.exact import nearest_neighbours
from training.core.sampling import distinct_rows
from training.core.settings import MethodSettings
from training.learning.methods.base import BaseMethod, Outputs, Reader
from training.networks.encoders import Architecture, build_encoder

MAX_VALUES_ON_ONE_THREAD = 1_000_000

_shared_components = memoised(fit_components)
shared_neighbours = memoised(nearest_neighbours)


class FitSettings(MethodSettings):
    features: Literal["input", "gradients", "untrained"] = "input"
    """What is clustered: the prepared input, its HOG features, or an untrained encoder's output."""

    distinct_rows: bool = False
    """Whether to fit to each different row once, in an order that is not the input's."""

    unit_length: bool = False
    """Whether rows get length 1 again after PCA has dropped components, as in LSA."""

    from_sample: bool = False
    """Whether, of large data, only a sample is assigned, and the other rows follow the graph."""

    def needs_graph(self, problem: Problem) -> bool:
        return self.from_sample

    @property
    def needs_gpu(self) -> bool:
        return self.features == "untrained"

    def check_suits(self, problem: Problem) -> None:
        super().check_suits(problem)
        if self.features == "gradients" and not problem.kind.traits.has_hog:
            raise InputError("features: 'gradients' needs small grey images. Use 'input'.")


class FitMethod(BaseMethod):
    """A clustering algorithm with no training loop. A subclass writes `fit`."""

    Settings = FitSettings
    settings: FitSettings

    def __init__(self, settings: FitSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        if settings.features == "untrained":
            self.encoder = build_encoder(settings, problem)
        else:
            self.encoder = Architecture(settings.features).build(problem.sample_shape)

    @abstractmethod
    def fit(self, features: np.ndarray, seed: int) -> Assign:
        """Find `problem.clusters` clusters. Return what assigns any features to them."""

    def reader(self, name: str, training: Outputs, seed: int) -> Reader:
        features = training["embedding"].numpy()
        if self.settings.distinct_rows:
            rows, copies = distinct_rows(features)
            is_enough = len(rows) >= 2 * self.problem.clusters
            features = features[rows if is_enough else rows[np.sort(copies)]]
        # Several BLAS libraries' idle threads spin, which slows small fits down.
        with threadpool_limits(1 if features.size <= MAX_VALUES_ON_ONE_THREAD else None):
            assign = self.fit(features, seed)
        return lambda outputs: assign(outputs["embedding"].numpy())

    def reduced(
        self, features: np.ndarray, components: int, seed: int, max_rows: int = MAX_FITTED_ROWS
    ) -> tuple[np.ndarray, Assign]:
        """The principal components of a sample of rows, and the transform for any rows."""
        if self.settings.distinct_rows:  # They are shuffled already, so one seed does for all.
            x, reduce = _shared_components(features, components, 0, max_rows)
        else:
            x, reduce = fit_components(features, components, seed, max_rows)
        if self.settings.unit_length and components < features.shape[1]:
            return normalize(x), lambda rows: normalize(reduce(rows))
        return x, reduce


class KMeansSettings(FitSettings):
    components: int | None = Field(default=None, ge=1)
    readout: Literal["kmeans", "best"] = "kmeans"
    """`best` gives the learned methods' read-out with no network before it, as their control."""

    @property
    def picks_readout(self) -> bool:
        return self.readout == "best"


class KMeans(FitMethod):
    Settings = KMeansSettings
    settings: KMeansSettings

    def fit(self, features: np.ndarray, seed: int) -> Assign:
        settings, clusters = self.settings, self.problem.clusters
        if settings.components is None:
            return fit_kmeans(features, clusters, seed, settings.restarts)
        x, reduce = self.reduced(features, settings.components, seed)
        assign = fit_kmeans(x, clusters, seed, settings.restarts)
        return lambda rows: assign(reduce(rows))


class MixtureSettings(FitSettings):
    components: int = Field(default=24, ge=1)
    restarts: int = Field(default=1, ge=1)
    shrinkage: float = Field(default=0.02, gt=0)
    """Added to every variance, as a share of the components' mean variance."""

    covariance: Literal["full", "tied", "diagonal", "spherical"] = "full"


class Mixture(FitMethod):
    """A Gaussian mixture on the leading principal components."""

    Settings = MixtureSettings
    settings: MixtureSettings
    all_readouts = ("mixture",)

    def fit(self, features: np.ndarray, seed: int) -> Assign:
        settings = self.settings
        x, reduce = self.reduced(features, settings.components, seed)
        if settings.covariance == "diagonal" and features.shape[1] <= settings.components:
            x, reduce = features, np.asarray  # It is the features that it takes as independent.
        model = GaussianMixture(
            self.problem.clusters,
            covariance_type=settings.covariance.removesuffix("onal"),
            reg_covar=settings.shrinkage * max(float(x.var(axis=0).mean()), 1e-12),
            max_iter=30,
            n_init=settings.restarts,
            random_state=seed,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(x.astype(float))
        return lambda rows: model.predict(reduce(rows))


class SpectralSettings(FitSettings):
    components: int = Field(default=50, ge=1)
    embedding: Literal["eigenvectors", "diffusion", "self_tuning"] = "eigenvectors"
    graph: Literal["joint", "views"] = "joint"
    """With `views`, each view has a k-NN graph of its own, and their edges are summed."""

    def check_suits(self, problem: Problem) -> None:
        super().check_suits(problem)
        if self.graph == "views" and not (problem.view_widths and self.features == "input"):
            raise InputError("graph: 'views' needs several views, and `features: input`.")


class Spectral(FitMethod):
    """k-means on a spectral or diffusion embedding of the k-NN graph."""

    Settings = SpectralSettings
    settings: SpectralSettings

    def fit(self, features: np.ndarray, seed: int) -> Assign:
        settings, clusters = self.settings, self.problem.clusters
        x, reduce = self.reduced(features, settings.components, seed)
        spaces = [x]
        if settings.graph == "views":
            views = np.split(features, np.cumsum(self.problem.view_widths)[:-1], axis=1)
            spaces = [self.reduced(view, settings.components, seed)[0] for view in views]
        first, *others = map(self._edges, spaces)
        edges = sum(others, first)
        if settings.embedding == "diffusion":
            embedded = diffused(edges, x)
        else:
            embedded = on_the_sphere(eigenvectors(edges, clusters, seed), clusters)
        found = fit_kmeans(embedded, clusters, seed, settings.restarts)(embedded)
        assign = by_nearest(x, found, self.problem.samples)
        return lambda rows: assign(reduce(rows))

    def _edges(self, x: np.ndarray) -> sparse.csr_array:
        edges = Graph(
            shared_neighbours(x), self.settings.neighbours or self.problem.neighbours
        ).edges
        return self_tuned(edges, x) if self.settings.embedding == "self_tuning" else edges


class HierarchySettings(FitSettings):
    components: int = Field(default=50, ge=1)
    linkage: Literal["ward", "density"] = "ward"
    min_size: float = Field(default=0.1, gt=0, le=1)
    """For `density`, the least size of a cluster, as a share of the mean size."""


class Hierarchy(FitMethod):
    """Ward's or HDBSCAN's hierarchy of a sample of rows. The others join their nearest."""

    Settings = HierarchySettings
    settings: HierarchySettings
    all_readouts = ("cut",)

    def fit(self, features: np.ndarray, seed: int) -> Assign:
        settings, clusters = self.settings, self.problem.clusters
        max_rows = max(hierarchies.MAX_ROWS, 2 * clusters)
        x, reduce = self.reduced(features, settings.components, seed, max_rows)
        if settings.linkage == "ward":
            found = hierarchies.ward(x, clusters)
        else:
            min_size = int(settings.min_size * len(x) / clusters)
            found = hierarchies.by_density(x, clusters, settings.neighbours or 3, min_size)
        assign = by_nearest(x, found, self.problem.samples)
        return lambda rows: assign(reduce(rows))
