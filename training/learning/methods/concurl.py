"""ConCURL: consensus clustering on top of BYOL (Regatti et al., arXiv 2010.01245)."""

from copy import deepcopy
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn.functional import normalize

from training.clustering.metrics import pairwise_nmi, size_scores
from training.core.dataset import Problem
from training.core.settings import ClustererSettings
from training.learning.batches import Batch
from training.learning.losses.byol import byol_loss, follow, target_momentum
from training.learning.losses.clustering import prototype_scores, sinkhorn, swapped_prediction_loss
from training.learning.losses.transforms import RandomTransforms
from training.learning.losses.transport import partial_codes, transported_mass
from training.learning.methods.base import Method, Moment, Outputs, Reader, Stage
from training.learning.optimisation import Optimisation
from training.networks.encoders import build_encoder, projection_head

AGREEMENT_SAMPLES = 2048
MASS_RAMP = 0.5
_HAS_CONSENSUS: dict[str, Any] = {"w_consensus": {"not": 0}}


class ConCURLSettings(ClustererSettings):
    free_in_a_pack: ClassVar[frozenset[str]] = ClustererSettings.free_in_a_pack | {
        *("num_transforms", "projection_dim", "anneal")
    }

    applies_when: ClassVar[dict[str, dict[str, Any]]] = {
        "transform": _HAS_CONSENSUS,
        "num_transforms": _HAS_CONSENSUS,
        "consensus_trains_prototypes": _HAS_CONSENSUS,
        "projection_dim": _HAS_CONSENSUS | {"transform": "projection"},
        "transport_kl_weight": {"transport": "partial"},
        "transport_mass_start": {"transport": "partial"},
    }

    w_byol: float = Field(default=1.0, ge=0)
    w_cluster: float = Field(default=1.0, ge=0)
    w_consensus: float = Field(default=1.0, ge=0)

    transform: Literal["projection", "diagonal"] = "projection"
    num_transforms: int = Field(default=50, ge=1)
    """M in the paper."""

    projection_dim: int = Field(default=64, ge=1)
    consensus_trains_prototypes: bool = False

    hidden_dim: int = Field(default=2048, ge=1)
    embedding_dim: int = Field(default=256, ge=2)
    temperature: float = Field(default=0.1, gt=0)
    epsilon: float = Field(default=0.05, gt=0)
    sinkhorn_iterations: int = Field(default=3, ge=1)
    transport: Literal["sinkhorn", "partial"] = "sinkhorn"
    """What makes the codes. `partial` is PROTOCOL's, which lets clusters differ in size."""

    transport_kl_weight: float = Field(default=0.1, gt=0)
    transport_mass_start: float = Field(default=0.5, gt=0, le=1)
    target_momentum: float = Field(default=0.99, ge=0, le=1)
    anneal: bool = False
    readout: Literal["best", "auto", "scores", "codes", "kmeans"] = "best"  # type: ignore[assignment]

    @model_validator(mode="after")
    def _has_something_to_learn_and_read(self) -> Self:
        if not (self.w_byol or self.w_cluster or self.w_consensus):
            raise ValueError("w_byol, w_cluster and w_consensus are all 0; one must be above 0")
        if not self.w_cluster and self.readout in ("scores", "codes"):
            raise ValueError(
                f"readout '{self.readout}' needs trained prototypes, so w_cluster must be "
                "above 0; otherwise use 'best' or 'kmeans'"
            )
        return self


class ConCURL(Method):
    """BYOL, prototype clustering, and consensus over random transforms. See docs/concurl.md."""

    Settings = ConCURLSettings
    logged = (
        "loss_byol",
        "loss_cluster",
        "loss_consensus",
        "transform_nmi_mean",
        "transform_nmi_std",
        "code_entropy",
        "readout_agreement",
        "prototype_size_entropy",
        "unused_prototypes",
    )
    all_readouts = ("scores", "codes", "kmeans")
    settings: ConCURLSettings

    def __init__(self, settings: ConCURLSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.encoder = build_encoder(settings, problem)
        # Branches whose weight is 0 are left out: they cost time, and DDP rejects idle parameters.
        self._clusters = bool(settings.w_cluster or settings.w_consensus)
        if self._clusters:
            self._build_cluster_branch()
        if settings.w_byol:
            self.projector = self._head(self.encoder.width)
            self.predictor = self._head(settings.embedding_dim)
            self.target = deepcopy(self._online()).requires_grad_(False)

    def _build_cluster_branch(self) -> None:
        settings, width = self.settings, self.settings.embedding_dim
        self.cluster_head = self._head(self.encoder.width)
        self.prototypes = nn.Parameter(
            normalize(torch.randn(self.problem.clusters, width), dim=1),
            requires_grad=bool(settings.w_cluster) or settings.consensus_trains_prototypes,
        )
        if settings.w_consensus and settings.transform == "diagonal":
            self.transforms = RandomTransforms.diagonals(settings.num_transforms, width)
        elif settings.w_consensus:
            self.transforms = RandomTransforms.projections(
                settings.num_transforms, width, settings.projection_dim
            )

    def _head(self, inputs: int) -> nn.Module:
        return projection_head(inputs, self.settings.hidden_dim, self.settings.embedding_dim)

    def _online(self) -> nn.Module:
        return nn.Sequential(self.encoder, self.projector)

    def stages(self) -> list[Stage]:
        optimisation = replace(Optimisation.of(self.settings), anneals=self.settings.anneal)
        return [replace(stage, optimisation=optimisation) for stage in super().stages()]

    def forward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        settings = self.settings
        features = [self.encoder(view) for view in batch.views]
        terms = self._cluster_terms(features, batch, moment) if self._clusters else {}
        if settings.w_byol:
            predictions = torch.stack([self.predictor(self.projector(f)) for f in features])
            with torch.no_grad():
                targets = torch.stack([self.target(view) for view in batch.views])
            terms["loss_byol"] = byol_loss(predictions, targets)
        weights = {
            "loss_byol": settings.w_byol,
            "loss_cluster": settings.w_cluster,
            "loss_consensus": settings.w_consensus,
        }
        weighted = [weights[name] * term for name, term in terms.items()]
        return {"loss": torch.stack(weighted).sum(), **terms}

    def _cluster_terms(
        self, features: list[Tensor], batch: Batch, moment: Moment
    ) -> dict[str, Tensor]:
        settings = self.settings
        embeddings = torch.stack([self.cluster_head(f) for f in features])
        scores = prototype_scores(embeddings, self.prototypes)
        global_scores = batch.share.gather(scores.transpose(0, 1)).transpose(0, 1)
        codes = self._codes(global_scores, moment.progress)[:, batch.share.rows]
        terms = {}
        if settings.w_cluster:
            terms["loss_cluster"] = swapped_prediction_loss(scores, codes, settings.temperature)
        if settings.w_consensus:
            trains = settings.consensus_trains_prototypes
            prototypes = self.prototypes if trains else self.prototypes.detach()
            terms["loss_consensus"] = swapped_prediction_loss(
                self.transforms(embeddings, prototypes),
                self.transforms.spread(codes),
                settings.temperature,
            )
        return terms

    def _codes(self, scores: Tensor, progress: float = 1.0) -> Tensor:
        settings = self.settings
        if settings.transport == "sinkhorn":
            return sinkhorn(scores, settings.epsilon, settings.sinkhorn_iterations)
        mass = transported_mass(settings.transport_mass_start, 1, progress / MASS_RAMP)
        return partial_codes(scores, mass, settings.epsilon, settings.transport_kl_weight)

    def after_step(self, batch: Batch, moment: Moment) -> None:
        if self._clusters:
            self.prototypes.copy_(normalize(self.prototypes, dim=1))
        if self.settings.w_byol:
            momentum = target_momentum(self.settings.target_momentum, moment.progress)
            follow(self.target, self._online(), momentum)

    def embed(self, samples: Tensor) -> Outputs:
        features = self.encoder(samples)
        projected = self.cluster_head(features) if self._clusters else self.target(samples)
        outputs = {"features": features.float(), "embedding": normalize(projected.float(), dim=1)}
        if self._clusters:
            outputs["scores"] = prototype_scores(outputs["embedding"], self.prototypes)
        return outputs

    def readouts(self) -> list[str]:
        valid = self.all_readouts if self.settings.w_cluster else ("kmeans",)
        return sorted(valid, key=lambda name: name != self.settings.readout)

    def reader(self, name: str, training: Outputs, seed: int) -> Reader:
        if name == "scores":
            return lambda outputs: outputs["scores"].argmax(dim=1).numpy()
        if name == "codes":
            return lambda outputs: self._codes(outputs["scores"]).argmax(dim=1).numpy()
        return super().reader(name, training, seed)

    def diagnose(self, outputs: Outputs, seed: int) -> dict[str, float]:
        if not self._clusters:
            return {}
        by_scores = outputs["scores"].argmax(dim=1)
        codes = self._codes(outputs["scores"])
        sizes = size_scores(by_scores.numpy(), self.problem.clusters)
        found = {
            "code_entropy": torch.special.entr(codes).sum(dim=1).mean().item(),
            "readout_agreement": (codes.argmax(dim=1) == by_scores).float().mean().item(),
            "prototype_size_entropy": sizes["size_entropy"],
            "unused_prototypes": sizes["empty_clusters"],
        }
        if self.settings.w_consensus and self.settings.num_transforms > 1:
            nmi = self._nmi_between_transforms(outputs["embedding"], seed)
            found |= {"transform_nmi_mean": nmi.mean(), "transform_nmi_std": nmi.std()}
        return found

    @torch.no_grad()
    def _nmi_between_transforms(self, embeddings: Tensor, seed: int) -> np.ndarray:
        rows = np.random.default_rng(seed).permutation(len(embeddings))[:AGREEMENT_SAMPLES]
        chunks = embeddings[rows].to(self.prototypes).split(256)
        labels = torch.cat([self.transforms(z, self.prototypes).argmax(dim=1) for z in chunks])
        return pairwise_nmi(labels.T.cpu().numpy(), self.problem.clusters, seed)
