"""Data that has been opened: its ids and labels are known, and its samples come in chunks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from training.data.options import ReadOptions
from training.data.schema import EmbeddingKind, LeftOut, Schema
from training.data.tables.roles import Role
from training.data.tables.table import Table

ImageItem = Path | bytes | np.ndarray
"""An image file, its content, or pixels as (height, width, channels)."""

INDEX = "the saved index"
"""Among a source's keys, the unnamed index of pandas or R."""


@dataclass(frozen=True)
class Request:
    """What a reader is asked for."""

    options: ReadOptions
    schema: Schema = field(default_factory=Schema)
    """What it has is applied, and the rest is inferred."""
    hints: str | None = None
    for_prediction: bool = False
    """The options come from a model, so columns that they name may be absent."""
    is_held_out: bool = False
    """The options come from the training data, whose labels this data may lack."""
    split: str | None = None
    """Which to read, where files, arrays or folders are named after several splits.

    None takes the training split of files and arrays, but all images of a folder.
    """
    widths: tuple[int, ...] = ()
    """Of the training data's views. They tell which way round a matrix is."""

    @property
    def is_new(self) -> bool:
        return self.for_prediction or self.is_held_out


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
    """The columns that are neither keys, labels nor text."""
    text: list[str]
    roles: dict[str, Role] = field(default_factory=dict)
    """Of the features, where they have been inferred."""


View = ArrayView | TableView


@dataclass(frozen=True)
class Chunk:
    """Consecutive samples as numbers."""

    x: np.ndarray
    rows: np.ndarray
    """The position in the source of each sample in `x`."""
    skipped: dict[int, str]
    """The positions of the samples that could not be used, and why."""


class SkippedRow(NamedTuple):
    row: int
    """Its position in the input."""
    id: str | None
    reason: str


@dataclass
class Source:
    """Holds either `views` or `images`. Labels that are to be joined to one have neither."""

    name: str
    count: int
    views: list[View] = field(default_factory=list)
    images: Callable[[], Iterator[ImageItem]] | None = None

    ids: pa.ChunkedArray | None = None
    id_column: str | None = None
    keys: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    """What it can be joined on, the likeliest first."""
    positions: np.ndarray | None = None
    """Each sample's row in the input, if these are only some of its rows."""
    other_rows: list[SkippedRow] = field(default_factory=list)
    """Those of the input that are no samples, such as totals."""
    is_blank: np.ndarray | None = None
    """Where positions are the ids, a blank row stays until the samples are read."""

    labels: pa.ChunkedArray | None = None
    """As text; null where a sample has none."""
    labels_from: str | None = None
    """Where the labels were found, in words."""
    hints: pa.ChunkedArray | None = None

    schema: Schema = field(default_factory=Schema)
    columns: list[str] = field(default_factory=list)
    """The names of all its columns or arrays, whatever became of them."""
    files: list[Path] = field(default_factory=list)
    """The tables and arrays that it was read from."""
    honoured: set[str] = field(default_factory=set)
    """The keys under `data` that bear on this kind of input."""
    is_one_split: bool = False
    """Whether other splits were passed over."""
    is_new: bool = False
    """Whether it is to be read as other data was, for a model or as a held-out split."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """Guesses that may be wrong, and signs that the samples are unlike the training data."""
    left_out: list[LeftOut] = field(default_factory=list)

    @property
    def has_labels(self) -> bool:
        return self.labels is not None and self.labels.null_count < self.count

    @property
    def is_table(self) -> bool:
        return any(isinstance(view, TableView) for view in self.views)

    @property
    def rows(self) -> np.ndarray:
        """Each sample's row in the input."""
        return np.arange(self.count) if self.positions is None else self.positions

    def input_rows(self, samples: np.ndarray) -> np.ndarray:
        return samples if self.positions is None else self.positions[samples]

    def ids_at(self, samples: np.ndarray) -> pa.ChunkedArray:
        """Samples with no id of their own are known by their position."""
        if self.ids is None:
            return pa.chunked_array([self.input_rows(samples)]).cast(pa.string())
        return self.ids.take(samples)

    def identify(self, name: str | None, ids: pa.ChunkedArray) -> None:
        self.ids, self.id_column = ids, name
        self.keys = {name or "file": ids, **self.keys}

    def leave_out(self, name: str, reason: str) -> None:
        self.left_out.append(LeftOut(self.name, name, reason))

    def skipped_rows(self, unusable: dict[int, str]) -> list[SkippedRow]:
        """Its other rows and these samples, in the order of the input."""
        samples = np.array(list(unusable), int)
        rows, ids = self.input_rows(samples).tolist(), self.ids_at(samples).to_pylist()
        return sorted([*self.other_rows, *map(SkippedRow, rows, ids, unusable.values())])
