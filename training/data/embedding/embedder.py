"""The interface of what computes a view's features."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from training.data.schema import EmbeddingKind
from training.data.source import Chunk

Compute = Callable[[Any, Iterable[Chunk]], Iterator[np.ndarray]]
"""Passes chunks through a frozen network: here, or on workers and with a cache."""

Arrays = Mapping[str, np.ndarray]


class Embedder(ABC):
    """Its content is a column of texts, with null for an empty one, or a sparse ArrayView."""

    kind: ClassVar[EmbeddingKind]
    width: int
    matrix_width: int | None = None
    """Of what it takes, if that is a matrix."""

    @abstractmethod
    def features(self, content: Any, compute: Compute) -> Iterator[np.ndarray]:
        """In parts of any size. An empty text gets a row of NaN."""

    @abstractmethod
    def __str__(self) -> str:
        """What it does, for the description of the data."""

    def remarks(self, content: Any) -> list[str]:
        """What a user should know about how this content is treated."""
        return []

    def portable(self) -> tuple[dict[str, Any], Arrays]:
        """Return JSON and arrays, for the model's file."""
        raise NotImplementedError

    @classmethod
    def restore(cls, spec: dict[str, Any], arrays: Arrays) -> Self:
        raise NotImplementedError
