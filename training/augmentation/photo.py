"""ConCURL's augmentation for photos: the paper's recipe, and its authors' milder one at 32 px."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from training.augmentation.draws import Draws
from training.augmentation.geometry import crop_and_flip

SMALL_UP_TO = 64
PAPER_SIDE = 224


def photo_view(images: Tensor, view: int, draws: Draws) -> Tensor:
    first = view % 2 == 0
    if max(images.shape[2:]) <= SMALL_UP_TO:
        strength = 0.4 if first else 0.38
        images = crop_and_flip(images, 0.2, draws)
        images = _where(draws.chance(0.2), _grey(images), images)
        return colour_jitter(images, (strength,) * 4, draws)
    images = crop_and_flip(images, 0.08, draws)
    images = _where(draws.chance(0.8), colour_jitter(images, (0.4, 0.4, 0.2, 0.1), draws), images)
    images = _where(draws.chance(0.2), _grey(images), images)
    return _where(draws.chance(1.0 if first else 0.5), gaussian_blur(images, draws), images)


def colour_jitter(images: Tensor, strengths: tuple[float, ...], draws: Draws) -> Tensor:
    """Change brightness, contrast, saturation and hue, in that order."""
    brightness, contrast, saturation = (_per_image(draws.around(1, s)) for s in strengths[:3])
    hue_turns = draws.around(0, strengths[3])
    images = (images * brightness).clamp_(0, 1)
    mean = _grey(images).mean(dim=(1, 2, 3), keepdim=True)
    images = torch.lerp(mean, images, contrast).clamp_(0, 1)
    if images.shape[1] != 3:
        return images
    images = torch.lerp(_grey(images), images, saturation).clamp_(0, 1)
    return rotate_hue(images, hue_turns)


def rotate_hue(images: Tensor, turns: Tensor) -> Tensor:
    """Rotate colours about the grey axis: a linear stand-in for a shift in HSV."""
    angle = _per_image(turns * (2 * math.pi))
    cos, sin = angle.cos(), angle.sin() / math.sqrt(3)
    along_axis = images.mean(dim=1, keepdim=True) * (1 - cos)
    across_axis = images.roll(1, dims=1) - images.roll(-1, dims=1)
    return (images * cos + along_axis + across_axis * sin).clamp_(0, 1)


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


def _where(chosen: Tensor, changed: Tensor, original: Tensor) -> Tensor:
    return torch.where(_per_image(chosen), changed, original)
