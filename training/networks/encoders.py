"""Networks from a sample to a feature vector. Images arrive in the range [0, 1]."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import torch
from torch import Tensor, nn

from training.core.dataset import Problem
from training.core.errors import InputError
from training.core.plugins import is_reference, load_plugin
from training.core.settings import MethodSettings
from training.networks.hog import GradientHistograms
from training.networks.pretrained import Backbone

SMALL_STEM_UP_TO = 64
MAX_COMPILED_VARIANTS = 128
VIEW_DEVIATION = 0.25
"""About that of features that are scaled to [0, 1], on which PROTOCOL's defaults were set."""


@dataclass(frozen=True)
class Architecture:
    """Saved models are rebuilt from this, so the layers that it stands for may not change."""

    name: str
    width: int | None = None
    view_widths: tuple[int, ...] = ()
    layers: tuple[int, ...] = ()
    """For `per_view`: the widths of each view's layers."""

    def build(self, sample_shape: tuple[int, ...]) -> "Encoder":
        if self.name == "mlp":
            encoder = _mlp(math.prod(sample_shape), self.width or 256)
        elif self.name == "small_cnn":
            encoder = _small_cnn(sample_shape, self.width or 16)
        elif self.name == "per_view":
            networks = PerView(self.view_widths, self.layers)
            encoder = Encoder(networks, width=len(self.view_widths) * self.layers[-1])
        elif self.name == "input":
            encoder = Encoder(nn.Flatten(), width=math.prod(sample_shape))
        elif self.name == "gradients":
            histograms = GradientHistograms(sample_shape)
            encoder = Encoder(histograms, width=histograms.width)
        elif self.name == "landmarks":
            assert self.width is not None
            encoder = Encoder(Landmarks(self.width, math.prod(sample_shape)), width=self.width)
        elif is_reference(self.name):
            encoder = _plugged_in(self.name, sample_shape)
        else:
            encoder = _resnet(self.name, sample_shape)
        encoder.architecture = self
        return encoder


class Encoder(nn.Sequential):
    """Layers that end in `width` features per sample."""

    def __init__(self, *layers: nn.Module, width: int) -> None:
        super().__init__(*layers)
        self.width = width
        self.architecture: Architecture | None = None
        """None if the one layer is a pretrained model."""
        self.is_compiled = False

    def forward(self, samples: Tensor) -> Tensor:
        # Evaluation has batches of other sizes, and is too short to repay compiling for them.
        run = _compiled_layers() if self.is_compiled and self.training else _layers
        return run(self, samples)


def compile_encoders(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, Encoder):
            layer.is_compiled = True


def _layers(encoder: Encoder, x: Tensor) -> Tensor:
    for layer in encoder:
        x = layer(x)
    return x


@cache
def _compiled_layers() -> Callable[[Encoder, Tensor], Tensor]:
    """One function for all encoders, so that a warm worker compiles each architecture once."""
    torch._dynamo.config.recompile_limit = MAX_COMPILED_VARIANTS
    return torch.compile(_layers, dynamic=False)


class CentrePixels(nn.Module):
    """Moves [0, 1] to about zero mean and unit spread; BatchNorm does the rest."""

    def forward(self, images: Tensor) -> Tensor:
        # Convolutions are about a fifth faster on this layout, and pass it on.
        # By permuting, because vmap refuses `memory_format=torch.channels_last`.
        return ((images - 0.5) * 4).permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)


class Landmarks(nn.Module):
    """A sample's soft assignment to the nearest of some fixed points."""

    centres: Tensor
    spread: Tensor

    def __init__(self, count: int, features: int) -> None:
        super().__init__()
        self.register_buffer("centres", torch.zeros(count, features))
        self.register_buffer("spread", torch.ones(()))

    def forward(self, x: Tensor) -> Tensor:
        nearness = 2 * x.flatten(1) @ self.centres.T - self.centres.square().sum(dim=1)
        return (nearness / self.spread).softmax(dim=1)


class PerView(nn.Module):
    """One MLP for each view's features. Their outputs are laid side by side."""

    def __init__(self, view_widths: tuple[int, ...], layers: tuple[int, ...]) -> None:
        super().__init__()
        self._widths = list(view_widths)
        self.networks = nn.ModuleList(plain_mlp(width, *layers) for width in view_widths)

    def views(self, x: Tensor) -> list[Tensor]:
        """Views arrive with the same total variance. Give their features the same instead."""
        total = sum(self._widths) / len(self._widths)
        return [
            view * (VIEW_DEVIATION * math.sqrt(width / total))
            for view, width in zip(x.split(self._widths, dim=1), self._widths, strict=True)
        ]

    def forward(self, x: Tensor) -> Tensor:
        pairs = zip(self.networks, self.views(x), strict=True)
        return torch.cat([network(view) for network, view in pairs], dim=1)


def build_encoder(settings: MethodSettings, problem: Problem) -> Encoder:
    """The encoder that the settings ask for. Its `width` is the number of its features."""
    name = settings.encoder_for(problem.kind)
    if not settings.finetune:
        return Architecture(name, settings.encoder_width).build(problem.sample_shape)
    backbone = Backbone.load(name, is_framed=problem.is_framed)
    backbone.freeze_idle_parameters()
    return Encoder(backbone, width=backbone.width)


def projection_head(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(*_dense(inputs, hidden), nn.Linear(hidden, outputs))


def plain_mlp(*widths: int) -> nn.Sequential:
    """Linear layers with ReLU between them."""
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def _plugged_in(reference: str, sample_shape: tuple[int, ...]) -> Encoder:
    network_class = load_plugin(reference, nn.Module)
    try:
        network = network_class(tuple(sample_shape))
        with torch.no_grad():
            shape = tuple(network.eval()(torch.zeros(2, *sample_shape)).shape)
    except Exception as error:
        raise InputError(
            f"encoder: {reference} must be built from the shape of a sample, {sample_shape}, and "
            f"take a batch of them. It raised {type(error).__name__}: {error}"
        ) from error
    if len(shape) != 2 or shape[0] != 2:
        raise InputError(f"encoder: {reference} must return (samples, features), not {shape}.")
    return Encoder(network.train(), width=shape[1])


def _dense(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True)]


def _convolution(inputs: int, outputs: int, stride: int) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, outputs, kernel_size=3, stride=stride, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    ]


def _mlp(inputs: int, width: int) -> Encoder:
    return Encoder(nn.Flatten(), *_dense(inputs, width), *_dense(width, width), width=width)


def _small_cnn(sample_shape: tuple[int, ...], first_channels: int) -> Encoder:
    """Halve the image down to 2×2. The last map is flattened, not pooled, to keep its layout."""
    channels, height, width = sample_shape
    layers = [CentrePixels(), *_convolution(channels, first_channels, stride=1)]
    channels = first_channels
    while max(height, width) > 2:
        wider = min(2 * channels, 8 * first_channels)
        layers += _convolution(channels, wider, stride=2)
        channels, height, width = wider, math.ceil(height / 2), math.ceil(width / 2)
    return _channels_last(Encoder(*layers, nn.Flatten(), width=channels * height * width))


def _resnet(name: str, sample_shape: tuple[int, ...]) -> Encoder:
    from torchvision.models import get_model  # Takes a second, which other encoders can skip.

    channels, *sides = sample_shape
    network = get_model(name, weights=None)
    if max(sides) <= SMALL_STEM_UP_TO:
        network.conv1 = nn.Conv2d(channels, 64, kernel_size=3, padding=1, bias=False)
        network.maxpool = nn.Identity()
    else:
        network.conv1 = nn.Conv2d(channels, 64, kernel_size=7, stride=2, padding=3, bias=False)
    nn.init.kaiming_normal_(network.conv1.weight, mode="fan_out", nonlinearity="relu")
    width = network.fc.in_features
    network.fc = nn.Identity()
    return _channels_last(Encoder(CentrePixels(), network, width=width))


def _channels_last(encoder: Encoder) -> Encoder:
    """Or each convolution would first bring its weights to the layout of its input."""
    return encoder.to(memory_format=torch.channels_last)
