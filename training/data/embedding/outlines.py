"""Stands in for the embedders in `inspect`, which loads no model and fits nothing."""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from training.data.embedding.embedder import Compute, Embedder
from training.data.source import ArrayView


class _Outline(Embedder):
    """Its one feature only tells different samples apart."""

    width = 1


class _TextOutline(_Outline):
    kind = "sentences"

    def features(self, content: pa.ChunkedArray, compute: Compute) -> Iterator[np.ndarray]:
        texts = content.to_pylist()
        yield np.array([[zlib.crc32(text.encode()) if text else np.nan] for text in texts])

    def __str__(self) -> str:
        return "a run embeds it with a sentence encoder; data.text chooses other columns"


class _SparseOutline(_Outline):
    kind = "sparse"

    def features(self, content: Any, compute: Compute) -> Iterator[np.ndarray]:
        yield np.nan_to_num(content.sparse @ np.linspace(1, 2, content.width))[:, None]

    def __str__(self) -> str:
        return "a run reduces it by SVD, and never makes it dense"


class Outlines:
    """An EmbedderFactory."""

    def for_text(self, texts: pa.ChunkedArray, name: str) -> Embedder:
        return _TextOutline()

    def for_sparse(self, view: ArrayView) -> Embedder:
        return _SparseOutline()
