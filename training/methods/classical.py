"""Methods that train nothing: the controls of a comparison, and the cheap trials of a pool."""

import warnings
from typing import Literal

from pydantic import Field
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from torch import Tensor

from training.batches import Batch
from training.classical import by_nearest, diffused, eigenvectors, fit_components, on_the_sphere
from training.data.dataset import DataKind, Problem
from training.data.neighbours import nearest_neighbours
from training.encoders import Architecture, build_encoder
from training.errors import InputError
from training.kmeans import fit_kmeans
from training.methods.base import Method, Moment, Outputs, Reader, Stage
from training.partitions import Graph
from training.settings import TrainingSettings


class ClassicalSettings(TrainingSettings):
    features: Literal["input", "gradients", "untrained"] = "input"
    """What is clustered: the prepared input, its edges, or the output of an encoder as built."""

    def augmentation_for(self, problem: Problem) -> str:
        return "none"

    def check_suits(self, problem: Problem) -> None:
        super().check_suits(problem)
        if self.features == "gradients" and problem.kind is not DataKind.SMALL_GREY_IMAGES:
            raise InputError("features: 'gradients' needs small grey images. Use 'input'.")


class KMeansSettings(ClassicalSettings):
    components: int | None = Field(default=None, ge=1)


class MixtureSettings(ClassicalSettings):
    components: int = Field(default=24, ge=1)
    restarts: int = Field(default=1, ge=1)
    shrinkage: float = Field(default=0.02, gt=0)
    """Added to every variance, as a share of the components' mean variance."""


class SpectralSettings(ClassicalSettings):
    components: int = Field(default=50, ge=1)
    embedding: Literal["eigenvectors", "diffusion"] = "eigenvectors"


class _Classical(Method):
    def __init__(self, settings: ClassicalSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        if settings.features == "untrained":
            self.encoder = build_encoder(settings, problem)
        else:
            self.encoder = Architecture(settings.features).build(problem.sample_shape)

    @classmethod
    def needs_gpu(cls, settings: TrainingSettings) -> bool:
        return isinstance(settings, ClassicalSettings) and settings.features == "untrained"

    def stages(self) -> list[Stage]:
        return [Stage("fit", 1, optimisation=None)]

    def forward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        raise TypeError("This method has no loss. Its read-out does all of the work.")


class KMeans(_Classical):
    Settings = KMeansSettings
    settings: KMeansSettings

    def reader(self, name: str, training: Outputs, seed: int) -> Reader:
        settings = self.settings
        if settings.components is None:
            return super().reader(name, training, seed)
        x, reduce = fit_components(training["embedding"].numpy(), settings.components, seed)
        assign = fit_kmeans(x, self.problem.clusters, seed, settings.restarts)
        return lambda outputs: assign(reduce(outputs["embedding"].numpy()))


class Mixture(_Classical):
    Settings = MixtureSettings
    settings: MixtureSettings
    all_readouts = ("mixture",)

    def reader(self, name: str, training: Outputs, seed: int) -> Reader:
        settings = self.settings
        x, reduce = fit_components(training["embedding"].numpy(), settings.components, seed)
        model = GaussianMixture(
            self.problem.clusters,
            reg_covar=settings.shrinkage * max(float(x.var(axis=0).mean()), 1e-12),
            max_iter=30,
            n_init=settings.restarts,
            random_state=seed,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(x.astype(float))
        return lambda outputs: model.predict(reduce(outputs["embedding"].numpy()))


class Spectral(_Classical):
    Settings = SpectralSettings
    settings: SpectralSettings

    def reader(self, name: str, training: Outputs, seed: int) -> Reader:
        settings, clusters = self.settings, self.problem.clusters
        x, reduce = fit_components(training["embedding"].numpy(), settings.components, seed)
        edges = Graph(nearest_neighbours(x), settings.neighbours or self.problem.neighbours).edges
        if settings.embedding == "diffusion":
            embedded = diffused(edges, x)
        else:
            embedded = on_the_sphere(eigenvectors(edges, clusters, seed), clusters)
        found = fit_kmeans(embedded, clusters, seed, settings.restarts)(embedded)
        assign = by_nearest(x, found, self.problem.samples)
        return lambda outputs: assign(reduce(outputs["embedding"].numpy()))
