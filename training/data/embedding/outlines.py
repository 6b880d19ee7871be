"""Stands in for the embedders where no model is loaded and nothing is fitted."""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from training.data.embedding.embedder import Compute, Embedder
from training.data.schema import Schema
from training.data.source import ArrayView


class _Outline(Embedder):
    """Its features are all alike, and only tell different samples apart."""

    def __init__(self, width: int) -> None:
        self.width = width


class _TextOutline(_Outline):
    kind = "sentences"

    def features(self, content: pa.ChunkedArray, compute: Compute) -> Iterator[np.ndarray]:
        texts = content.to_pylist()
        marks = np.array([[zlib.crc32(text.encode()) if text else np.nan] for text in texts])
        yield np.broadcast_to(marks, (len(marks), self.width))

    def __str__(self) -> str:
        return "a run embeds it with a sentence encoder; data.text chooses other columns"


class _SparseOutline(_Outline):
    kind = "sparse"

    def features(self, content: Any, compute: Compute) -> Iterator[np.ndarray]:
        marks = np.nan_to_num(content.sparse @ np.linspace(1, 2, content.width))[:, None]
        yield np.broadcast_to(marks, (len(marks), self.width))

    def __str__(self) -> str:
        return "a run reduces it by SVD, and never makes it dense"


class Outlines:
    """An EmbedderFactory. A stored schema says how wide the embedded views are."""

    def __init__(self, schema: Schema) -> None:
        self._widths = iter([view.width for view in schema.views or () if view.embedding])

    def for_text(self, texts: pa.ChunkedArray, name: str) -> Embedder:
        return _TextOutline(next(self._widths, 1))

    def for_sparse(self, view: ArrayView) -> Embedder:
        return _SparseOutline(next(self._widths, 1))
