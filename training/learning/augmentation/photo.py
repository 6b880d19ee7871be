"""Augmentation for photos: crops, flips, colour changes and blur."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from training.core.settings import TrainingSettings
from training.learning.augmentation.draws import Draws
from training.learning.augmentation.geometry import crop_and_flip

SMALL_UP_TO = 64
PAPER_SIDE = 224
GREY_CHANCE = 0.2


@dataclass(frozen=True)
class PhotoRecipe:
    """Each strength or chance that differs between two views is a pair."""

    least_area: float
    colour: tuple[tuple[float, ...], ...] = ((0.4, 0.4, 0.4, 0.1),) * 2
    colour_chance: float = 0.8
    blur_chance: tuple[float, float] | None = None

    @classmethod
    def of(cls, settings: TrainingSettings, side: int) -> "PhotoRecipe":
        """ConCURL has its paper's recipe and, up to 64 px, its authors' milder one."""
        if settings.photo_style != "concurl":
            recipe = cls(least_area=0.08 if settings.photo_style == "act" else 0.2)
        elif side <= SMALL_UP_TO:
            recipe = cls(0.2, ((0.4,) * 4, (0.38,) * 4), colour_chance=1)
        else:
            recipe = cls(0.08, ((0.4, 0.4, 0.2, 0.1),) * 2, blur_chance=(1, 0.5))
        strength = settings.strength
        return replace(
            recipe,
            least_area=(settings.least_crop or recipe.least_area) ** strength,
            colour=tuple(tuple(strength * each for each in view) for view in recipe.colour),
        )

    def view(self, images: Tensor, number: int, steps: Collection[str], draws: Draws) -> Tensor:
        least_area = self.least_area if "crop" in steps else 1
        images = crop_and_flip(images, least_area, "flip" in steps, draws)
        if "colour" in steps:
            images = colour_jitter(images, self.colour[number % 2], self.colour_chance, draws)
        if "grey" in steps and images.shape[1] == 3:
            images = saturate(images, (~draws.chance(GREY_CHANCE)).float())
        if "blur" in steps and self.blur_chance:
            blurred = gaussian_blur(images, draws)
            is_blurred = _per_image(draws.chance(self.blur_chance[number % 2]))
            images = torch.where(is_blurred, blurred, images)
        return images


def colour_jitter(
    images: Tensor, strengths: tuple[float, ...], chance: float, draws: Draws
) -> Tensor:
    """Change brightness, contrast, saturation and hue, in that order."""
    changes = torch.stack([draws.around(0, strength) for strength in strengths])
    brightness, contrast, saturation, hue_turns = changes * draws.chance(chance)
    images = (images * _per_image(1 + brightness)).clamp_(0, 1)
    mean = _grey(images.mean(dim=(2, 3), keepdim=True)).mean(dim=1, keepdim=True)
    images.mul_(_per_image(1 + contrast)).sub_(mean * _per_image(contrast)).clamp_(0, 1)
    if images.shape[1] != 3:
        return images
    return rotate_hue(saturate(images, 1 + saturation), hue_turns)


def saturate(images: Tensor, factors: Tensor) -> Tensor:
    """A factor of 0 leaves grey."""
    primaries = _primaries(images.device)
    return _recoloured(images, torch.lerp(_grey(primaries), primaries, _per_image(factors)))


def rotate_hue(images: Tensor, turns: Tensor) -> Tensor:
    """Rotate colours about the grey axis: a linear stand-in for a shift in HSV."""
    angle, primaries = _per_image(turns * (2 * math.pi)), _primaries(images.device)
    cos, sin = angle.cos(), angle.sin() / math.sqrt(3)
    across_axis = primaries.roll(1, dims=1) - primaries.roll(-1, dims=1)
    return _recoloured(images, primaries * cos + (1 - cos) / 3 + across_axis * sin)


def _primaries(device: torch.device) -> Tensor:
    """An image of three pixels: red, green and blue."""
    return torch.eye(3, device=device).view(1, 3, 3, 1)


def _recoloured(images: Tensor, primaries: Tensor) -> Tensor:
    """A linear change is known by what it makes of the primaries, and then takes one pass."""
    return (primaries.flatten(2) @ images.flatten(2)).view(images.shape).clamp_(0, 1)


def gaussian_blur(images: Tensor, draws: Draws) -> Tensor:
    """Blur each image with its own σ. The paper's kernel of 23 px shrinks with the image."""
    count, channels, height, width = images.shape
    scale = min(height, width) / PAPER_SIDE
    radius = round(11 * scale)
    sigma = draws.uniform(0.1, 2.0) * scale
    offsets = torch.arange(-radius, radius + 1, device=images.device)
    kernels = (-0.5 * (offsets / sigma[:, None]) ** 2).softmax(dim=1)
    kernels = kernels.repeat_interleave(channels, dim=0)
    planes = functional.pad(images, [radius] * 4, mode="reflect").flatten(0, 1).unsqueeze(0)
    planes = functional.conv2d(planes, kernels[:, None, None, :], groups=count * channels)
    planes = functional.conv2d(planes, kernels[:, None, :, None], groups=count * channels)
    return planes.reshape(images.shape)


def _grey(images: Tensor) -> Tensor:
    """Luma for RGB. Other channels are not colours, so they are left alone."""
    if images.shape[1] != 3:
        return images
    red, green, blue = images.split(1, dim=1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def _per_image(values: Tensor) -> Tensor:
    return values.view(-1, 1, 1, 1)
