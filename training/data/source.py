"""Data that has been opened: its ids and labels are known, and its samples come in chunks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from training.data.options import ReadOptions
from training.data.table import Table

ImageItem = Path | bytes | np.ndarray
"""An image file, its content, or pixels as (height, width, channels)."""


@dataclass(frozen=True)
class Request:
    """What a reader is asked for."""

    options: ReadOptions
    for_prediction: bool = False
    """The options come from a model, so columns that they name may be absent."""


@dataclass(frozen=True)
class ArrayView:
    name: str
    count: int
    width: int
    chunks: Callable[[int], Iterator[np.ndarray]]
    """Takes the number of rows in a chunk."""


@dataclass(frozen=True)
class TableView:
    name: str
    count: int
    table: Table
    features: list[str]
    """The columns that are neither id nor labels, nor left out by their name."""


View = ArrayView | TableView


@dataclass(frozen=True)
class Chunk:
    """Consecutive samples as numbers."""

    x: np.ndarray
    rows: np.ndarray
    """The position in the input of each sample in `x`."""

    skipped: dict[int, str]
    """The positions of the samples that could not be used, and why."""


@dataclass(frozen=True)
class LeftOut:
    source: str
    name: str
    reason: str


@dataclass
class Source:
    """Holds either `views` or `images`."""

    name: str
    count: int
    views: list[View] = field(default_factory=list)
    images: Callable[[], Iterator[ImageItem]] | None = None
    columns: list[str] = field(default_factory=list)
    """The names of all its columns or arrays, whatever became of them."""

    files: list[Path] = field(default_factory=list)
    """The tables and arrays that it was read from."""

    ids: pa.ChunkedArray | None = None
    id_column: str | None = None
    labels: pa.ChunkedArray | None = None
    """As text; null where a sample has none."""

    labels_from: str | None = None
    """Where the labels were found, in words."""

    notes: list[str] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)

    def leave_out(self, name: str, reason: str) -> None:
        self.left_out.append(LeftOut(self.name, name, reason))

    def ids_at(self, rows: np.ndarray) -> pa.ChunkedArray:
        """Samples with no id of their own are known by their position."""
        if self.ids is None:
            return pa.chunked_array([rows]).cast(pa.string())
        return self.ids.take(rows)
