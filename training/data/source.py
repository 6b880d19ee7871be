"""Data that has been opened: its ids and labels are known, and its samples come in chunks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from training.data.options import LATEST_RULES, ReadOptions
from training.data.tables.table import Table

ImageItem = Path | bytes | np.ndarray
"""An image file, its content, or pixels as (height, width, channels)."""

EmbeddingKind = Literal["sentences", "words", "sparse"]


@dataclass(frozen=True)
class Request:
    """What a reader is asked for."""

    options: ReadOptions
    for_prediction: bool = False
    """The options come from a model, so columns that they name may be absent."""

    is_held_out: bool = False
    """The options come from the training data, whose labels this data may lack."""

    split: str | None = None
    """Which to read, where files, arrays or folders are named after several splits.

    None takes the training split of files and arrays, but all images of a folder.
    """

    id_columns: tuple[str, ...] = ()
    """Those of the training data."""

    widths: tuple[int, ...] = ()
    """Of the training data's views. They tell which way round a matrix is."""


@dataclass(frozen=True)
class Embedded:
    """Marks a view whose features were computed from text or from a sparse matrix."""

    kind: EmbeddingKind
    fingerprint: str
    """Of what they were computed from. Their own rounding differs between machines."""


@dataclass(frozen=True)
class ArrayView:
    name: str
    count: int
    width: int
    chunks: Callable[[int], Iterator[np.ndarray]]
    """Takes the number of rows in a chunk."""

    sparse: Any = None
    """The whole of it as a CSR matrix, if it is sparse."""

    feature_names: Sequence[str] | None = None
    embedding: Embedded | None = None

    def holding(self, array: Any) -> "ArrayView":
        """With these rows in place of its own."""
        sparse = array.tocsr() if hasattr(array, "tocsr") else None
        whole, width = array if sparse is None else sparse, self.width

        def chunks(rows: int) -> Iterator[np.ndarray]:
            return (chunk.reshape(len(chunk), width) for chunk in dense_chunks(whole, rows))

        return replace(self, count=array.shape[0], chunks=chunks, sparse=sparse)


def dense_chunks(array: Any, rows: int) -> Iterator[np.ndarray]:
    for start in range(0, array.shape[0], rows):
        chunk = array[start : start + rows]
        yield chunk.toarray() if hasattr(chunk, "toarray") else np.asarray(chunk)


@dataclass(frozen=True)
class TableView:
    name: str
    count: int
    table: Table
    features: list[str]
    """The columns that are neither id, labels nor text, nor left out by their name."""

    text: list[str]
    rules: int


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
    id_columns: list[str] = field(default_factory=list)
    """One for each view that has ids. `ids` come from the first."""

    repeating_ids: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    """Columns that are named like an id, but cannot be one."""

    labels: pa.ChunkedArray | None = None
    """As text; null where a sample has none."""

    labels_from: str | None = None
    """Where the labels were found, in words."""

    positions: np.ndarray | None = None
    """Each sample's position in the input, if these are only some of its samples."""

    is_one_split: bool = False
    """Whether other splits were passed over."""

    is_new: bool = False
    """Whether it is to be read as other data was, for a model or as a held-out split."""

    missing: list[str] = field(default_factory=list)
    """More ways in which it writes a missing value."""

    rules: int = LATEST_RULES
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """Guesses that may be wrong, and signs that the samples are unlike the training data."""

    left_out: list[LeftOut] = field(default_factory=list)

    @property
    def id_column(self) -> str | None:
        return next(iter(self.id_columns), None)

    @property
    def has_labels(self) -> bool:
        return self.labels is not None and self.labels.null_count < self.count

    def input_rows(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.positions is None else self.positions[rows]

    def leave_out(self, name: str, reason: str) -> None:
        self.left_out.append(LeftOut(self.name, name, reason))

    def ids_at(self, rows: np.ndarray) -> pa.ChunkedArray:
        """Samples with no id of their own are known by their position."""
        if self.ids is None:
            return pa.chunked_array([self.input_rows(rows)]).cast(pa.string())
        return self.ids.take(rows)
