"""Measures what a model's image processor does, by giving it a few test pictures.

Each kind of processor has settings of its own for this, such as `crop_pct`. Measuring covers all.
"""

from typing import Any

import numpy as np
from PIL import Image

from training.networks.framing import Framing

_SIDE = 1024
_NOISE_SHAPE = (300, 400)


def measured_input(processor: Any) -> dict[str, Any]:
    """Return `framing`, `mean`, `std` and `flips_colours` of a BackboneSpec."""

    def processed(pixels: np.ndarray) -> np.ndarray:
        batch = processor(images=[Image.fromarray(pixels)], return_tensors="pt")["pixel_values"]
        return batch[0].double().numpy()

    black, white, red = (
        _centre(processed(np.full((_SIDE, _SIDE, 3), colour, np.uint8)))
        for colour in ((0, 0, 0), (255, 255, 255), (255, 0, 0))
    )
    std = 1 / (white - black)
    flips_colours = bool(((red - black) * std).argmax() == 2)

    def shown_shares(width: int) -> tuple[tuple[int, int], np.ndarray]:
        """The output's size, and how much of a picture's height and width is in it."""
        ramps = (processed(_ramps(width)) - black[:, None, None]) * std[:, None, None]
        down, across = ramps[0].mean(axis=1), ramps[1].mean(axis=0)
        return (len(down), len(across)), np.array([_rise(down), _rise(across)])

    (size, of_square), (wide_size, of_wide) = shown_shares(_SIDE), shown_shares(2 * _SIDE)
    stretches = bool(np.allclose(of_square, of_wide, atol=0.01) and wide_size == size)
    # An image that keeps its shape is first scaled until it covers the output.
    shares = of_square if stretches else np.full(2, of_square.max())
    height, width = (max(s, round(s / share)) for s, share in zip(size, shares, strict=True))
    framing = Framing(
        size=size,
        resized=(height, width),
        stretches=stretches,
        resampling=_resampling(processor),
        rounds_margin=hasattr(processor, "data_config"),
    )
    noise = np.random.default_rng(0).integers(256, size=(*_NOISE_SHAPE, 3), dtype=np.uint8)
    shown = 255 * ((processed(noise) - black[:, None, None]) * std[:, None, None])[1]

    def error(candidate: Framing) -> float:
        rows, columns = candidate.matrices(*_NOISE_SHAPE)
        return abs(rows @ noise[..., 1] @ columns.T - shown).mean()

    return {
        "framing": min(framing.with_nearby_sizes(), key=error),  # Ramps are a pixel or two out.
        "mean": (-black * std).round(5).tolist(),
        "std": std.round(5).tolist(),
        "flips_colours": flips_colours,
    }


def _centre(pixels: np.ndarray) -> np.ndarray:
    return pixels[:, pixels.shape[1] // 2, pixels.shape[2] // 2]


def _ramps(width: int) -> np.ndarray:
    """Red and blue rise downwards, and green to the right. Noise hides the steps of 8 bits."""
    down, across = np.meshgrid(*((np.arange(n) + 0.5) / n for n in (_SIDE, width)), indexing="ij")
    noise = np.random.default_rng(0).random((_SIDE, width, 1))
    return (255 * np.stack([down, across, down], axis=2) + noise).astype(np.uint8)


def _rise(ramp: np.ndarray) -> float:
    """From edge to edge, by the slope of its middle."""
    inner = ramp[len(ramp) // 8 : len(ramp) - len(ramp) // 8]
    return np.polyfit(np.arange(len(inner)), inner, 1)[0] * len(ramp)


def _resampling(processor: Any) -> int:
    timm = getattr(processor, "data_config", {})
    chosen = timm.get("interpolation", getattr(processor, "resample", None))
    name = getattr(chosen, "name", chosen)
    if isinstance(name, str):
        return Image.Resampling[name.upper().removesuffix("_EXACT")]
    return Image.Resampling.BILINEAR if name is None else int(name)
