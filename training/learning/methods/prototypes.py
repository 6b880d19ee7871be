"""ConCURL without a network: only the prototypes are trained, on features that stay as they are."""

from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from sklearn.preprocessing import normalize
from torch import Tensor
from torch.nn import functional

from training.clustering.embeddings import Assign, diffused
from training.clustering.kmeans import fit_kmeans
from training.clustering.partitions import Graph
from training.core.neighbours.exact import adjacency
from training.learning.heartbeat import beat
from training.learning.losses.clustering import UnbalancedTransport
from training.learning.methods.classical import FitMethod, FitSettings, shared_neighbours

MIN_BATCH = 512
ROWS_PER_CLUSTER = 8
MAX_BATCH = 2048
NEIGHBOURS_SHARE = 0.7
"""A row's code is taken on a mix of its features and its neighbours', which is less noisy."""


class PrototypeSettings(FitSettings):
    applies_when: ClassVar[dict[str, dict[str, Any]]] = {
        name: {"w_consensus": {"not": 0}} for name in ("num_transforms", "projection_dim")
    }

    components: int = Field(default=128, ge=2)
    start: Literal["diffusion", "kmeans"] = "diffusion"
    """k-means gives the first prototypes, on the components' means over neighbours or on them."""

    restarts: int = Field(default=2, ge=1)
    balance: float = Field(default=0.3, ge=0, le=1)
    """With 1 the transport asks for clusters of equal size, and with 0 their sizes are free."""

    w_consensus: float = Field(default=1.0, ge=0)
    num_transforms: int = Field(default=16, ge=1)
    projection_dim: int = Field(default=48, ge=1)
    temperature: float = Field(default=0.1, gt=0)
    epsilon: float = Field(default=0.03, gt=0)
    learning_rate: float = Field(default=0.02, gt=0)
    steps: int = Field(default=120, ge=1)


class ConCURLPrototypes(FitMethod):
    """Each row predicts a neighbour's code, as it is and under random projections."""

    Settings = PrototypeSettings
    settings: PrototypeSettings
    all_readouts = ("scores",)

    def fit(self, features: np.ndarray, seed: int) -> Assign:
        settings, clusters = self.settings, self.problem.clusters
        components, reduce = self.reduced(features, settings.components, seed)
        x = normalize(components)
        graph = Graph(shared_neighbours(x), settings.neighbours or self.problem.neighbours)
        points = normalize(diffused(graph.edges, x)) if settings.start == "diffusion" else x
        first = fit_kmeans(points, clusters, seed, settings.restarts)(points)
        sums = adjacency(first[:, None], clusters).T @ x
        prototypes = self._trained(sums, x, graph.neighbours[:, : graph.reach], seed)
        return lambda rows: (reduce(rows) @ prototypes.T).argmax(axis=1)

    @torch.enable_grad()
    def _trained(self, start: np.ndarray, x: np.ndarray, near: np.ndarray, seed: int) -> np.ndarray:
        settings, random = self.settings, np.random.default_rng(seed)
        around = adjacency(near) @ x / near.shape[1]
        mixed = normalize((1 - NEIGHBOURS_SHARE) * x + NEIGHBOURS_SHARE * around)
        shape = (settings.num_transforms, x.shape[1], settings.projection_dim)
        shape = shape if settings.w_consensus else (1, 0, 0)  # Or M would change the later draws.
        projections = torch.tensor(random.standard_normal(shape, np.float32))
        prototypes = torch.tensor(normalize(start), requires_grad=True)
        optimiser = torch.optim.Adam([prototypes])
        transport = UnbalancedTransport(len(start), settings.epsilon, settings.balance)
        batch = np.clip(ROWS_PER_CLUSTER * len(start), MIN_BATCH, MAX_BATCH)
        for step in range(settings.steps):
            rows = random.integers(len(x), size=batch)
            partners = near[rows, random.integers(near.shape[1], size=batch)]
            # The transforms take turns, so a step's cost does not grow with their number.
            projection = projections[step % len(projections)]
            unit = functional.normalize(prototypes)
            codes = transport.codes(torch.tensor(mixed[partners]) @ unit.detach().T)
            loss = self._loss(torch.tensor(x[rows]), codes, unit, projection)
            rate = settings.learning_rate * min(1, 2 * (1 - step / settings.steps))
            optimiser.param_groups[0]["lr"] = rate
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            beat()
        return normalize(prototypes.detach().numpy())

    def _loss(self, x: Tensor, codes: Tensor, unit: Tensor, projection: Tensor) -> Tensor:
        settings = self.settings
        loss = functional.cross_entropy(x @ unit.T / settings.temperature, codes)
        if not settings.w_consensus:
            return loss
        scores = functional.normalize(x @ projection) @ functional.normalize(unit @ projection).T
        consensus = functional.cross_entropy(scores / settings.temperature, codes)
        return loss + settings.w_consensus * consensus
