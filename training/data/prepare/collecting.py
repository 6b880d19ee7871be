"""Reads all of a source into one array, in memory or on disk."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from training.core.disk_array import DiskArray, Samples
from training.core.errors import InputError, listing
from training.data.images.layout import Converting, ImageLayout
from training.data.limits import MAX_SKIPPED_SHARE, check_memory, crowds_memory
from training.data.source import ArrayView, Chunk, Source
from training.data.tables.vectors import VectorLayout

Layout = VectorLayout | ImageLayout


def describe_skipped(source: Source, skipped: dict[int, str], most: int = 5) -> str:
    """Name the source's other rows and these samples: by id, or by position from 0."""
    names: dict[str, list[str]] = {}
    for row, name, reason in source.skipped_rows(skipped):
        names.setdefault(reason, []).append(
            name if name and source.ids is not None else f"row {row}"
        )
    return "; ".join(
        f"{listing(own, most)}: {reason}" for reason, own in islice(names.items(), most)
    ) + (f"; and {len(names) - most:,} more kinds" if len(names) > most else "")


def check_few_are_skipped(source: Source, skipped: dict[int, str]) -> None:
    blank = 0 if source.is_blank is None else source.is_blank.sum()
    if len(skipped) - blank > MAX_SKIPPED_SHARE * source.count or len(skipped) == source.count:
        raise InputError(
            f"More than {MAX_SKIPPED_SHARE:.0%} of the {source.count:,} samples in {source.name} "
            f"cannot be used. {describe_skipped(source, skipped)}. Mend or remove them."
        )


@dataclass
class Pass:
    """One reading of a source, which notes what it kept and what it skipped."""

    layout: Layout
    source: Source
    converting: Converting | None = None
    skipped: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._digest = hashlib.sha256(repr(self.layout.sample_shape).encode())
        self._is_hashed = None
        if isinstance(self.layout, VectorLayout) and self.layout.is_embedded.any():
            self._is_hashed = ~self.layout.is_embedded
            for view in self.source.views:
                if isinstance(view, ArrayView) and view.embedding:
                    self._digest.update(view.embedding.fingerprint.encode())

    def __iter__(self) -> Iterator[Chunk]:
        for chunk in self._chunks():
            self.skipped |= chunk.skipped
            # An empty text is an ordinary thing, and no sign of a misread file.
            if not (isinstance(self.layout, VectorLayout) and self.layout.is_only_text):
                check_few_are_skipped(self.source, self.skipped)
            hashed = chunk.x if self._is_hashed is None else chunk.x[:, self._is_hashed]
            self._digest.update(np.ascontiguousarray(hashed).data)
            if len(chunk.x):
                yield chunk

    def _chunks(self) -> Iterator[Chunk]:
        if isinstance(self.layout, ImageLayout):
            return self.layout.chunks(self.source, self.converting)
        return self.layout.chunks(self.source)

    @property
    def rows(self) -> np.ndarray:
        """The positions in the source of the samples that were kept."""
        return np.delete(np.arange(self.source.count), list(self.skipped))

    @property
    def fingerprint(self) -> str:
        """Depends on the samples' values and order, not on the files' names or format."""
        return self._digest.hexdigest()[:16]

    def to_array(self, advance: Callable[[int], None] = lambda samples: None) -> np.ndarray:
        is_images = isinstance(self.layout, ImageLayout)
        check_memory(
            f"{self.source.name}, as an array of shape {self._shape},",
            self._size,
            "Set data.image_size, or leave resources.stream out."
            if is_images
            else "Use fewer samples, or fewer features.",
        )
        return stacked(self._parts(advance), np.empty(self._shape, self._dtype))

    def to_samples(self, stream: bool | None, advance: Callable[[int], None]) -> Samples:
        """Images stay on disk if `stream` says so, or by default if they would crowd the memory."""
        stream = crowds_memory(self._size) if stream is None else stream
        if stream and isinstance(self.layout, ImageLayout):
            return DiskArray(self._parts(advance), self._shape, self._dtype)
        return self.to_array(advance)

    def _parts(self, advance: Callable[[int], None]) -> Iterator[np.ndarray]:
        for chunk in self:
            advance(len(chunk.x))
            yield chunk.x

    @property
    def _dtype(self) -> np.dtype:
        return np.dtype(self.layout.dtype if isinstance(self.layout, ImageLayout) else np.float32)

    @property
    def _shape(self) -> tuple[int, ...]:
        return (self.source.count, *self.layout.sample_shape)

    @property
    def _size(self) -> int:
        return math.prod(self._shape) * self._dtype.itemsize


def stacked(parts: Iterable[np.ndarray], room: np.ndarray) -> np.ndarray:
    """Fill `room` from the top. Concatenating would hold everything twice."""
    filled = 0
    for part in parts:
        room[filled : filled + len(part)] = part
        filled += len(part)
    return room[:filled]
