"""What decides a trial's result, apart from the data."""

from dataclasses import dataclass, replace

import torch

from training.clustering.partitions import MAX_PARTS
from training.core.dataset import Dataset
from training.core.settings import MethodSettings
from training.learning.methods.base import BaseMethod
from training.registry import method_class, task_of


@dataclass(frozen=True)
class Recipe:
    """A method with its settings, K, objective and seed."""

    method: str
    settings: MethodSettings
    clusters: int
    objective: str
    seed: int
    milestones: tuple[float, ...] = ()
    """Fractions of each stage at which to evaluate, whatever `eval_every` says."""

    def build(self, dataset: Dataset) -> BaseMethod:
        """Build the networks. The same seed gives the same weights on every worker."""
        kind = method_class(self.method)
        problem = dataset.problem(self.clusters, labelled_only=task_of(kind).trains_on_labels)
        parts = min(self.settings.overcluster * self.clusters, problem.samples // 2, MAX_PARTS)
        if parts > self.clusters:
            problem = replace(problem, clusters=parts, merged_to=self.clusters)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            return kind(self.settings, problem)
