"""Methods that only fit: the baselines of a comparison, and the cheap trials of a pool."""

import warnings
from abc import abstractmethod
from typing import Literal

import numpy as np
from pydantic import Field
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from training.clustering.embeddings import (
    Assign,
    by_nearest,
    diffused,
    eigenvectors,
    fit_components,
    on_the_sphere,
)
from training.clustering.kmeans import fit_kmeans
from training.data.dataset import Problem
from training.errors import InputError
from training.graph.neighbours import nearest_neighbours
from training.graph.partitions import Graph
from training.methods.base import BaseMethod, Outputs, Reader
from training.networks.encoders import Architecture, build_encoder
from training.settings import MethodSettings


class FitSettings(MethodSettings):
    features: Literal["input", "gradients", "untrained"] = "input"
    """What is clustered: the prepared input, its HOG features, or an untrained encoder's output."""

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
        assign = self.fit(training["embedding"].numpy(), seed)
        return lambda outputs: assign(outputs["embedding"].numpy())


class KMeansSettings(FitSettings):
    components: int | None = Field(default=None, ge=1)


class KMeans(FitMethod):
    Settings = KMeansSettings
    settings: KMeansSettings

    def fit(self, features: np.ndarray, seed: int) -> Assign:
        settings, clusters = self.settings, self.problem.clusters
        if settings.components is None:
            return fit_kmeans(features, clusters, seed, settings.restarts)
        x, reduce = fit_components(features, settings.components, seed)
        assign = fit_kmeans(x, clusters, seed, settings.restarts)
        return lambda rows: assign(reduce(rows))


class MixtureSettings(FitSettings):
    components: int = Field(default=24, ge=1)
    restarts: int = Field(default=1, ge=1)
    shrinkage: float = Field(default=0.02, gt=0)
    """Added to every variance, as a share of the components' mean variance."""


class Mixture(FitMethod):
    """A Gaussian mixture with full covariances, on the leading principal components."""

    Settings = MixtureSettings
    settings: MixtureSettings
    all_readouts = ("mixture",)

    def fit(self, features: np.ndarray, seed: int) -> Assign:
        settings = self.settings
        x, reduce = fit_components(features, settings.components, seed)
        model = GaussianMixture(
            self.problem.clusters,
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
    embedding: Literal["eigenvectors", "diffusion"] = "eigenvectors"


class Spectral(FitMethod):
    """k-means on a spectral or diffusion embedding of the k-NN graph."""

    Settings = SpectralSettings
    settings: SpectralSettings

    def fit(self, features: np.ndarray, seed: int) -> Assign:
        settings, clusters = self.settings, self.problem.clusters
        x, reduce = fit_components(features, settings.components, seed)
        edges = Graph(nearest_neighbours(x), settings.neighbours or self.problem.neighbours).edges
        if settings.embedding == "diffusion":
            embedded = diffused(edges, x)
        else:
            embedded = on_the_sphere(eigenvectors(edges, clusters, seed), clusters)
        found = fit_kmeans(embedded, clusters, seed, settings.restarts)(embedded)
        assign = by_nearest(x, found, self.problem.samples)
        return lambda rows: assign(reduce(rows))
