"""From images of any size and mode to arrays of one shape."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal

import numpy as np

from training.core.dataset import DataKind
from training.core.errors import InputError
from training.core.growing import Growing
from training.data.images.decoding import UnreadableImage, decode
from training.data.prepare.pipelining import ahead, batched
from training.data.source import Chunk, ImageItem, Source
from training.networks.framing import Framing, fit_to

SURVEYED_FILES = 256
DEFAULT_MAX_SIDE = 128
CHUNK_VALUES = 2**23
MAX_CHUNK_ROWS = 1024
SUSPECT_SCALE = 4
_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)

Converted = np.ndarray | str
"""An image, or why it cannot be used."""


@dataclass(frozen=True)
class Survey:
    """What the images are like: all of an array's, or files spread evenly through the data."""

    sizes: list[tuple[int, int]]
    channels: int
    from_files: bool
    low: np.ndarray
    high: np.ndarray
    is_eight_bit: bool
    unreadable: dict[int, str]
    keeps_depth: bool

    @classmethod
    def of(cls, source: Source) -> "Survey":
        assert source.images is not None
        from_files = not isinstance(next(source.images()), np.ndarray)
        stride = math.ceil(source.count / SURVEYED_FILES) if from_files else 1
        sizes: list[tuple[int, int]] = []
        unreadable = {}
        channels, bands, is_eight_bit = 1, 1, True
        low, high = np.array([np.inf]), np.array([-np.inf])
        for number, item in enumerate(islice(source.images(), 0, None, stride)):
            try:
                pixels = _pixels_of(item, 512, source.schema.keeps_depth)
            except UnreadableImage as error:
                unreadable[number * stride] = str(error)
                continue
            if sizes and pixels.shape[2] != bands and not {pixels.shape[2], bands} <= {1, 3}:
                unreadable[number * stride] = f"it has {pixels.shape[2]} channels, not {bands}"
                continue
            sizes.append(pixels.shape[:2])
            bands = pixels.shape[2]
            is_eight_bit &= pixels.dtype == np.uint8
            if channels == 1 and not (
                from_files and bands == 3 and (pixels == pixels[..., :1]).all()
            ):
                channels = pixels.shape[2]
            # Colours share one scale. Other channels may each have their own unit.
            axes = None if pixels.shape[2] in (1, 3) else (0, 1)
            low, high = np.minimum(low, pixels.min(axes)), np.maximum(high, pixels.max(axes))
        if not sizes:
            row, reason = next(iter(unreadable.items()))
            name = source.ids_at(np.array([row]))[0]
            raise InputError(f"No image in {source.name} can be read. For {name}: {reason}.")
        return cls(
            sizes,
            channels,
            from_files,
            low,
            high,
            is_eight_bit,
            unreadable,
            source.schema.keeps_depth,
        )


class ImageLayout(Growing):
    """The shape and the range of values that images are brought to. It travels with the model."""

    kind: Literal["images"] = "images"
    channels: int
    height: int
    width: int
    low: list[float] = [0.0]  # noqa: RUF012 (pydantic copies it)
    high: list[float] = [255.0]  # noqa: RUF012
    """The values that become 0 and 1."""

    from_files: bool = True
    keeps_depth: bool = True
    framing: Framing | None = None

    @classmethod
    def fit(cls, survey: Survey, side: int | None, max_side: int | None = None) -> "ImageLayout":
        """Keep the images' size if they share a modest one; otherwise choose a square."""
        max_side = max_side or DEFAULT_MAX_SIDE
        height, width = survey.sizes[0]
        if side or len(set(survey.sizes)) > 1 or max(height, width) > max_side:
            usual = int(np.median([min(size) for size in survey.sizes]))
            height = width = side or min(usual, max_side)
        layout = cls(
            channels=survey.channels,
            height=height,
            width=width,
            from_files=survey.from_files,
            keeps_depth=survey.keeps_depth,
        )
        if survey.is_eight_bit and (survey.from_files or survey.high.min() >= 128):
            return layout
        high = np.where(survey.high > survey.low, survey.high, survey.low + 1)
        return layout.model_copy(update={"low": survey.low.tolist(), "high": high.tolist()})

    def for_framing(self, framing: Framing, survey: Survey, *, may_enlarge: bool) -> "ImageLayout":
        """Images that must be resized are brought straight to what the model's processor makes."""
        if set(survey.sizes) == {(self.height, self.width)}:
            return self
        framing = framing.scaled(1 if may_enlarge else min(1, self.height / max(framing.size)))
        height, width = framing.resized
        return self.model_copy(update={"height": height, "width": width, "framing": framing})

    @property
    def data_kind(self) -> DataKind:
        return DataKind.of(self.sample_shape)

    @property
    def sample_shape(self) -> tuple[int, ...]:
        return (self.channels, self.height, self.width)

    @property
    def dtype(self) -> type:
        return np.uint8 if (self.low, self.high) == ([0], [255]) else np.float32

    def chunks(self, source: Source, converting: "Converting | None" = None) -> Iterator[Chunk]:
        """Yield (n, channels, height, width), as uint8 or as floats between 0 and 1."""
        if source.images is None:
            raise InputError(
                f"{source.name} holds vectors, but the model was trained on images. An array of "
                f"images has a shape such as {(source.count, *self.sample_shape)}."
            )
        items = source.images()
        first = list(islice(items, self._chunk_rows))
        converted: Iterable[Converted]
        if first and isinstance(first[0], np.ndarray):
            if source.is_new:
                self._check_array(source, np.array(first))
            converted = map(self._converted, chain(first, items))
        else:
            converted = (converting or ImageLayout.converted)(self, chain(first, items))
        for results in map(dict, batched(enumerate(converted), self._chunk_rows)):
            skipped = {row: why for row, why in results.items() if isinstance(why, str)}
            kept = [row for row in results if row not in skipped]
            x: np.ndarray = np.array([results[row] for row in kept], dtype=self.dtype)
            yield Chunk(x.reshape(-1, *self.sample_shape), np.array(kept, int), skipped)

    def converted(self, files: Iterable[ImageItem]) -> Iterator[Converted]:
        """Decode on this machine's threads, which go on with the next chunk while one is used."""
        with ThreadPoolExecutor() as pool:
            tasks = (pool.submit(self._converted, file) for file in files)
            yield from (task.result() for task in ahead(tasks, self._chunk_rows))

    def fitted(self, pixels: np.ndarray) -> np.ndarray:
        if self.framing:
            return self.framing.resized_centre(pixels)
        return fit_to(pixels, self.height, self.width)

    @property
    def _chunk_rows(self) -> int:
        return max(1, min(MAX_CHUNK_ROWS, CHUNK_VALUES // math.prod(self.sample_shape)))

    def _check_array(self, source: Source, images: np.ndarray) -> None:
        name, channels = source.name, images.shape[3]
        if channels != self.channels and {channels, self.channels} != {1, 3}:
            raise InputError(f"{name} has {channels} channels; the model needs {self.channels}.")
        peaks = np.abs(np.nan_to_num(images.astype(np.float32), posinf=0, neginf=0)).max((1, 2, 3))
        expected = max(map(abs, [*self.low, *self.high]))
        mismatch = (
            f"The values in {name} reach {peaks.max():g}, but the model was trained on values "
            f"from {min(self.low):g} to {max(self.high):g}."
        )
        is_unit_range = (
            images.dtype.kind == "f" and 0 < peaks.max() <= 1 <= expected / SUSPECT_SCALE
        )
        if is_unit_range or np.median(peaks) > SUSPECT_SCALE * expected:
            raise InputError(f"{mismatch} Scale them to match.")
        if peaks.max() < expected / (2 * SUSPECT_SCALE):  # They may just be dark.
            source.warnings.append(mismatch)

    def _converted(self, item: ImageItem) -> Converted:
        try:
            pixels = _pixels_of(item, 2 * max(self.height, self.width), self.keeps_depth)
        except UnreadableImage as error:
            return str(error)
        pixels = self.fitted(pixels)
        if pixels.shape[2] == 3 and self.channels == 1:
            pixels = (pixels @ _LUMA)[..., None]
        elif pixels.shape[2] == 1:
            pixels = pixels.repeat(self.channels, axis=2)
        elif pixels.shape[2] != self.channels:
            return f"it has {pixels.shape[2]} channels, not {self.channels}"
        if self.dtype == np.uint8:
            pixels = pixels if pixels.dtype == np.uint8 else pixels.round().clip(0, 255)
        elif not isinstance(item, np.ndarray) and not self.from_files:
            pixels = pixels / 255  # A file's black and white stand for the array's extremes.
        else:
            low = np.array(self.low)
            pixels = ((pixels - low) / (self.high - low)).clip(0, 1)
        return pixels.transpose(2, 0, 1)


Converting = Callable[[ImageLayout, Iterable[ImageItem]], Iterable[Converted]]
"""Does what `ImageLayout.converted` does, somewhere else."""


def _pixels_of(item: ImageItem, least_side: int, keeps_depth: bool) -> np.ndarray:
    pixels = item if isinstance(item, np.ndarray) else decode(item, least_side, keeps_depth)
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise UnreadableImage("it has NaN or infinite pixels")
    return pixels
