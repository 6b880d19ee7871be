"""Pretrained image encoders from Hugging Face or timm, by name or from a folder."""

import hashlib
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.core.growing import Growing
from training.networks import hub
from training.networks.framing import Framing
from training.networks.processors import measured_input
from training.networks.sentence_encoder import SentenceEncoder

_PROJECTION = "visual_projection.weight"


class BackboneSpec(Growing):
    name: str
    side: int
    mean: list[float]
    std: list[float]
    pooled: bool
    """Whether the model has a trained pooling layer. If not, its class token is used."""

    config: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    framing: Framing | None = None
    """Without one, an image is stretched to a square of `side`."""

    flips_colours: bool = False
    averages_tokens: bool = False
    """For a model that has neither a pooling layer nor a class token."""


class Backbone(nn.Module):
    """From grey or colour images of any size, in [0, 1], to features."""

    mean: Tensor
    std: Tensor

    def __init__(self, network: Any, spec: BackboneSpec, projection: Tensor | None = None) -> None:
        super().__init__()
        self.network = network
        self.spec = spec
        self.register_buffer("mean", torch.tensor(spec.mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(spec.std).view(-1, 1, 1), persistent=False)
        if projection is not None:  # CLIP's, into the space that it shares with text.
            self.visual_projection = nn.Parameter(projection.detach())
        with torch.no_grad():
            self.width: int = self.eval()(self._blank()).shape[1]

    @property
    def projection(self) -> Tensor | None:
        return self._parameters.get("visual_projection")

    @classmethod
    def load(cls, name: str, *, is_framed: bool = True) -> "Backbone":
        return hub.load_pretrained(name, "a pretrained image model", partial(cls._load, is_framed))

    @classmethod
    def _load(cls, is_framed: bool, transformers: Any, name: str, offline: bool) -> "Backbone":
        processor = transformers.AutoImageProcessor.from_pretrained(
            name, trust_remote_code=False, local_files_only=offline
        )
        whole, pooled = hub.load_network(transformers, name, offline)
        network, shown = getattr(whole, "vision_model", whole), hub.shown_name(name)
        if not is_framed:
            return cls(network, BackboneSpec(name=shown, pooled=pooled, **_input_of(processor)))
        if hasattr(network.config, "mask_ratio"):
            network.config.mask_ratio = 0.0  # A masked autoencoder would hide most of each image.
        measured, names = measured_input(processor), " ".join(network.state_dict())
        averages = "cls_token" not in names and "class_embedding" not in names
        side = max(measured["framing"].size)
        spec = BackboneSpec(
            name=shown, side=side, pooled=pooled, averages_tokens=averages, **measured
        )
        return cls(network, spec, whole.state_dict().get(_PROJECTION))

    @classmethod
    def restore(cls, spec: BackboneSpec, weights: dict[str, Tensor]) -> "Backbone":
        own = {name: tensor for name, tensor in weights.items() if name != _PROJECTION}
        return cls(hub.put_together(spec.config, own), spec, weights.get(_PROJECTION))

    def portable(self) -> tuple[BackboneSpec, dict[str, Tensor]]:
        config, weights = hub.taken_apart(self.network)
        if self.projection is not None:
            weights[_PROJECTION] = self.projection.detach()
        return self.spec.model_copy(update={"config": config}), weights

    def forward(self, images: Tensor) -> Tensor:
        # Features are much worse at any other size than the one that the model was trained on.
        images = (
            self._framed(images, self.spec.framing) if self.spec.framing else self._square(images)
        )
        images = images.flip(1) if self.spec.flips_colours else images
        # A grey image is spread over the three colours as it is normalised.
        outputs = self.network(pixel_values=(images.clamp(0, 1) - self.mean) / self.std)
        if self.spec.pooled and outputs.get("pooler_output") is not None:
            pooled = outputs.pooler_output.flatten(1)
            return pooled if self.projection is None else functional.linear(pooled, self.projection)
        states = outputs.last_hidden_state
        if states.ndim == 4:
            return states.mean(dim=(2, 3))
        return states.mean(dim=1) if self.spec.averages_tokens else states[:, 0]

    def _framed(self, images: Tensor, framing: Framing) -> Tensor:
        given = (int(images.shape[2]), int(images.shape[3]))
        if given == framing.resized:
            top, left = (framing.start(side, axis) for axis, side in enumerate(given))
            return images[..., top : top + framing.size[0], left : left + framing.size[1]]
        rows, columns = (
            torch.from_numpy(matrix).to(images.device, non_blocking=True)
            for matrix in framing.matrices(*given)
        )
        # Pillow rounds to 8 bits after each axis, and in an enlarged image the models notice.
        with torch.autocast(images.device.type, enabled=False):
            across = (255 * images.float() @ columns.T).round().clamp(0, 255)
            return (rows @ across).round() / 255

    def _square(self, images: Tensor) -> Tensor:
        size = (self.spec.side, self.spec.side)
        if images.shape[2:] == size:
            return images
        shrinks = min(images.shape[2:]) > self.spec.side
        return functional.interpolate(images, size, mode="bicubic", antialias=shrinks)

    def hidden_states(self, images: Tensor) -> tuple[Tensor, ...]:
        """The output of each stage, for images at their own size."""
        pixels = ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        return self.network(pixel_values=pixels, output_hidden_states=True).hidden_states

    def freeze_idle_parameters(self) -> None:
        """DDP rejects parameters that get no gradient, such as a token used only in pretraining."""
        self.eval()(self._blank()).sum().backward()
        for parameter in self.parameters():
            parameter.requires_grad_(parameter.grad is not None)
            parameter.grad = None

    @cached_property
    def fingerprint(self) -> str:
        """Depends on what the model computes, not on its name or where it lies."""
        described = self.spec.model_dump_json(exclude={"name", "config"}, exclude_defaults=True)
        digest = hashlib.sha256(described.encode())
        for name, tensor in self.state_dict().items():
            if self.spec.pooled or "pooler" not in name:  # An untrained one is random.
                digest.update(tensor.cpu().contiguous().numpy().data)
        return digest.hexdigest()[:16]

    def _blank(self) -> Tensor:
        return self.mean.new_zeros(1, 3, self.spec.side, self.spec.side)


FrozenEncoder = Backbone | SentenceEncoder


def _input_of(processor: Any) -> dict[str, Any]:
    if timm := getattr(processor, "data_config", None):
        return {"side": timm["input_size"][-1], "mean": timm["mean"], "std": timm["std"]}
    size = processor.crop_size if processor.do_center_crop else processor.size
    return {
        "side": size.get("height") or size.get("shortest_edge"),
        "mean": processor.image_mean if processor.do_normalize else [0, 0, 0],
        "std": processor.image_std if processor.do_normalize else [1, 1, 1],
    }
