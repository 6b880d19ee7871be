"""A detector with SCoRe's loss on its box head (Majee et al., ICML 2024). See docs/detection.md."""

from dataclasses import replace
from typing import TYPE_CHECKING, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from training.core.dataset import Problem
from training.detection.box_loss import box_loss
from training.detection.settings import DetectorSettings
from training.learning.batches import Batch
from training.learning.methods.base import Method, Moment, Outputs, Stage
from training.learning.methods.score import score_head
from training.learning.optimisation import Optimisation
from training.networks.encoders import Architecture, Encoder
from training.networks.pretrained import Backbone

if TYPE_CHECKING:
    from training.detection.network import Proposals

WARMUP = 0.05
FROZEN_UP_TO_STRIDE = 4
NO_PROPOSAL = -1


class Detector(Method):
    """Faster R-CNN with an FPN."""

    Settings = DetectorSettings
    can_be_fused = False
    logged = (
        "loss_objectness",
        "loss_proposal",
        "loss_classifier",
        "loss_box",
        "loss_representation",
    )
    all_readouts = ("boxes",)
    task_name = "detect"
    settings: DetectorSettings

    def __init__(self, settings: DetectorSettings, problem: Problem) -> None:
        # torchvision takes a second to import, which other methods can skip.
        from training.detection.network import DetectionNetwork, NetworkShape

        super().__init__(settings, problem)
        if settings.pretrained:
            backbone = Backbone.load(settings.pretrained, is_framed=False)
            encoder = Encoder(backbone, width=backbone.width)
        else:
            architecture = Architecture(settings.encoder, settings.encoder_width)
            encoder = architecture.build(problem.sample_shape)
        shape = NetworkShape(classes=problem.clusters, **dict(settings))
        self.network = DetectionNetwork(encoder, problem.sample_shape[0], shape)
        self._choose_what_trains()
        if settings.loss != "none":
            # Last, so that a seed starts the detector alike with and without the loss.
            widths = (settings.hidden_dim, settings.embedding_dim)
            self.projection = score_head(settings.projection, *widths)

    def _choose_what_trains(self) -> None:
        """Not what the pyramid never reads, which DDP rejects, nor a pretrained model's stem."""
        from training.detection.network import feature_maps

        encoder, settings = self.network.encoder, self.settings
        maps = feature_maps(encoder.eval(), torch.zeros(1, *self.problem.sample_shape))
        parameters = list(encoder.parameters())

        def leading_to(stride: int) -> set[nn.Parameter]:
            gradients = torch.autograd.grad(
                maps[stride].sum(), parameters, retain_graph=True, allow_unused=True
            )
            return {p for p, g in zip(parameters, gradients, strict=True) if g is not None}

        trained = leading_to(self.network.rcnn.backbone.strides[-1])
        if settings.pretrained and not settings.finetune:
            trained = set()
        elif settings.pretrained and FROZEN_UP_TO_STRIDE in maps:
            trained -= leading_to(FROZEN_UP_TO_STRIDE)
        for parameter in parameters:
            parameter.requires_grad_(parameter in trained)

    def train(self, mode: bool = True) -> Self:
        """A few images are too few for BatchNorm, so a pretrained model keeps its statistics."""
        super().train(mode)
        self.network.encoder.train(mode and not self.settings.pretrained)
        return self

    def own_rates(self) -> dict[nn.Parameter, float]:
        pretrained = self.network.encoder.parameters() if self.settings.pretrained else ()
        return dict.fromkeys(pretrained, self.settings.finetune_rate)

    def stages(self) -> list[Stage]:
        settings = self.settings
        optimisation = replace(Optimisation.of(settings), warmup=WARMUP, anneals=True)
        # `forward` flips, since the boxes must follow.
        colours = "+".join(step for step in settings.photo_steps.split("+") if step != "flip")
        change = {"photo_steps": colours} if colours else {"augmentation": "none"}
        augmenting = settings.model_copy(update=change)
        return [
            Stage("train", settings.epochs_for(self.problem), optimisation, 1, True, augmenting)
        ]

    def forward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        assert batch.labels is not None
        settings, images, targets = self.settings, batch.views[0], batch.labels
        if "flip" in settings.photo_steps and settings.augmentation != "none":
            images, targets = flipped(
                images, targets, torch.rand(len(images), device=images.device) < 0.5
            )
        terms, proposals = self.network.losses(images, targets)
        loss = torch.stack(list(terms.values())).sum()
        if settings.loss != "none":
            terms["loss_representation"] = self._representation_loss(proposals, batch)
            loss = loss + settings.w_representation * terms["loss_representation"]
        return {"loss": loss, **terms}

    def _representation_loss(self, proposals: "Proposals", batch: Batch) -> Tensor:
        """On the proposals of the global batch. Gathering needs as many rows for each image."""
        most = self.settings.sampled_proposals
        embeddings = self.projection(proposals.features).float()
        rows = torch.column_stack([embeddings, proposals.overlaps, proposals.labels])
        by_image = [
            pad(own, (0, 0, 0, most - len(own)), value=NO_PROPOSAL)
            for own in rows.split(proposals.counts)
        ]
        rows = batch.share.gather_with_gradient(torch.stack(by_image)).flatten(0, 1)
        rows = rows[rows[:, -1] != NO_PROPOSAL]
        is_anchor = rows[:, -2] >= self.settings.anchor_iou
        return box_loss(self.settings, rows[:, :-2], rows[:, -1].long(), is_anchor)

    def embed(self, samples: Tensor) -> Outputs:
        return {"detections": self.network(samples)}


def flipped(images: Tensor, targets: Tensor, is_flipped: Tensor) -> tuple[Tensor, Tensor]:
    """Mirror the chosen images from left to right, and their boxes with them."""
    mirrored = targets.clone()
    mirrored[..., 0] = images.shape[3] - targets[..., 2]
    mirrored[..., 2] = images.shape[3] - targets[..., 0]
    return (
        torch.where(is_flipped.view(-1, 1, 1, 1), images.flip(3), images),
        torch.where(is_flipped.view(-1, 1, 1), mirrored, targets),
    )
