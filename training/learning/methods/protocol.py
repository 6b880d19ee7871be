"""PROTOCOL: imbalanced multi-view clustering (Xue et al., ICML 2025; arXiv 2506.12408)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, normalize, one_hot

from training.core.dataset import Problem
from training.learning.batches import Batch
from training.learning.losses.protocol import (
    class_alignment_loss,
    feature_loss,
    rebalanced_class_loss,
    view_coefficients,
)
from training.learning.losses.transport import (
    partial_transport,
    self_label_loss,
    transport_cost,
    transported_mass,
)
from training.learning.methods.base import Method, Moment, Outputs, Reader, Stage
from training.learning.methods.fusion import Fused, Fusion
from training.learning.methods.protocol_settings import PAPER_LAYERS, PROTOCOLSettings
from training.learning.optimisation import Optimisation
from training.networks.encoders import Architecture, PerView, build_encoder, plain_mlp

Terms = dict[str, Tensor]


@dataclass(frozen=True)
class Encoded:
    """The global batch. Each tensor is (samples, views, ...)."""

    latents: Tensor
    features: Tensor
    probabilities: Tensor
    fused: Fused


class PROTOCOL(Method):
    """Multi-view clustering with partial optimal transport. See docs/protocol.md."""

    Settings = PROTOCOLSettings
    can_be_fused = False
    logged = (
        "loss_reconstruction",
        "loss_feature",
        "loss_class",
        "loss_structure",
        "loss_self_label",
        "mass",
        "transported_mass",
        "transport_rounds",
        "labelled_clusters",
        "positive_weight",
        "least_view_weight",
        "most_view_weight",
        "attention_peak",
    )
    all_readouts = ("kmeans", "heads")
    settings: PROTOCOLSettings

    def __init__(self, settings: PROTOCOLSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self._uses_data_views = settings.uses_data_views(problem)
        whole = (math.prod(problem.sample_shape),)
        widths = problem.view_widths if self._uses_data_views else whole
        latent, layers = settings.latent_dim, settings.hidden_layers
        self.to_latent: nn.Module = nn.Identity()
        if settings.has_own_encoders(problem):
            architecture = Architecture("per_view", view_widths=widths, layers=(*layers, latent))
            self.encoder = architecture.build(problem.sample_shape)
        else:
            self.encoder = build_encoder(settings, problem)
            self.to_latent = nn.Linear(self.encoder.width, latent)
            layers = PAPER_LAYERS[:1]  # Here `encoder_width` counts a CNN's channels.
        self.decoders = nn.ModuleList(plain_mlp(latent, *layers[::-1], width) for width in widths)
        self.feature_head = nn.Linear(latent, settings.embedding_dim)
        self.cluster_head = nn.Linear(latent, problem.clusters)
        views = max(2, len(widths))
        self.fusion = Fusion(
            views, latent, settings.embedding_dim, problem.clusters, settings.attention_dropout
        )
        self.positive_logit = nn.Parameter(
            torch.tensor(settings.positive_weight).logit(), settings.learn_positive_weight
        )

    def stages(self) -> list[Stage]:
        optimisation = Optimisation.of(self.settings)
        views = 1 if self._uses_data_views else 2
        renamed = {} if self.settings.rebalance else {"rebalance": "align"}
        return [
            # Most of what is searched has no effect until the second stage.
            Stage(
                renamed.get(name, name), epochs, optimisation, views, scored=name != "reconstruct"
            )
            for name, epochs in self.settings.stage_epochs(self.problem).items()
            if epochs
        ]

    def forward(self, batch: Batch, moment: Moment) -> Terms:
        latents = [self._latents(self.encoder(samples)) for samples in batch.views]
        errors = [self._errors(*pair) for pair in zip(batch.views, latents, strict=True)]
        reconstruction = torch.cat(errors).sum()
        if moment.stage == "reconstruct":
            return {"loss": reconstruction, "loss_reconstruction": reconstruction}
        everyone = batch.share.gather_with_gradient(torch.cat(latents, dim=1))
        encoded = Encoded(everyone, *self._heads(everyone), self.fusion(everyone))
        if moment.stage == "align":
            terms = self.align(encoded)
        else:
            settings = self.settings
            ramp = moment.progress / settings.mass_ramp
            mass = transported_mass(settings.mass_start, settings.mass_end, ramp)
            terms = self.rebalance(encoded, mass)
        return {
            **terms,
            "loss": terms["loss"] + reconstruction,
            "loss_reconstruction": reconstruction,
            "least_view_weight": encoded.fused.view_weights.min(),
            "most_view_weight": encoded.fused.view_weights.max(),
            "attention_peak": encoded.fused.structure.amax(dim=1).mean(),
        }

    def align(self, encoded: Encoded) -> Terms:
        """The second stage's loss, short of reconstruction."""
        fused, temperature = encoded.fused, self.settings.class_temperature
        errors = (encoded.latents - fused.refined).square().mean(dim=(0, 2))
        per_view = {
            "loss_feature": self._feature_losses(encoded, plan=None),
            "loss_class": [
                class_alignment_loss(view, fused.probabilities, temperature)
                for view in encoded.probabilities.unbind(dim=1)
            ],
            "loss_structure": list(errors),
        }
        return _over_views(per_view, fused.view_weights)

    def rebalance(self, encoded: Encoded, mass: float) -> Terms:
        """The third stage's loss, short of reconstruction."""
        settings, fused = self.settings, encoded.fused
        joint = (fused.probabilities + encoded.probabilities.mean(dim=1)) / 2
        cost = transport_cost(joint, settings.cost)
        plan, rounds = partial_transport(cost, mass, settings.epsilon, settings.kl_weight)
        positive_weight = self.positive_logit.sigmoid()
        per_view = {
            "loss_feature": self._feature_losses(encoded, plan),
            "loss_class": [
                rebalanced_class_loss(view, plan, settings.temperature, positive_weight)
                for view in encoded.probabilities.unbind(dim=1)
            ],
        }
        terms, self_label = _over_views(per_view, fused.view_weights), self_label_loss(plan, cost)
        return {
            **terms,
            "loss": terms["loss"] + settings.w_self_label * self_label,
            "loss_self_label": self_label,
            "mass": plan.new_full((), mass),
            "transported_mass": plan.sum() / len(plan),
            "transport_rounds": plan.new_full((), rounds),
            "labelled_clusters": one_hot(plan.argmax(dim=1), plan.shape[1]).amax(dim=0).sum(),
            "positive_weight": positive_weight,
        }

    def _feature_losses(self, encoded: Encoded, plan: Tensor | None) -> list[Tensor]:
        fused, temperature = encoded.fused, self.settings.temperature
        return [
            feature_loss(view, fused.consensus, fused.structure, temperature, plan)
            for view in encoded.features.unbind(dim=1)
        ]

    def _latents(self, encoded: Tensor) -> Tensor:
        return self.to_latent(encoded).unflatten(1, (-1, self.settings.latent_dim))

    def _heads(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        features = normalize(self.feature_head(latents).float(), dim=2)
        return features, self.cluster_head(latents).float().softmax(dim=2)

    def _errors(self, samples: Tensor, latents: Tensor) -> Tensor:
        first = self.encoder[0]
        views = first.views(samples) if isinstance(first, PerView) else [samples.flatten(1)]
        parts = zip(self.decoders, latents.unbind(dim=1), views, strict=True)
        return torch.stack([mse_loss(decode(z).float(), view) for decode, z, view in parts])

    def embed(self, samples: Tensor) -> Outputs:
        """Leaves out the attention, so that a sample's result does not depend on its batch."""
        encoded = self.encoder(samples)
        features, probabilities = self._heads(self._latents(encoded))
        return {
            "features": encoded.float(),
            "embedding": features.flatten(1),
            "probabilities": probabilities.mean(dim=1),
        }

    def readouts(self) -> list[str]:
        return sorted(self.all_readouts, key=lambda name: name != self.settings.readout)

    def reader(self, name: str, training: Outputs, seed: int) -> Reader:
        if name == "heads":
            return lambda outputs: outputs["probabilities"].argmax(dim=1).numpy()
        return super().reader(name, training, seed)


def _over_views(per_view: dict[str, list[Tensor]], view_weights: Tensor) -> Terms:
    coefficients = view_coefficients(view_weights)
    terms = {name: (coefficients * torch.stack(each)).sum() for name, each in per_view.items()}
    return {"loss": torch.stack(list(terms.values())).sum(), **terms}
