"""The embedders that a sweep fits, and how a model stores them."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import torch
from pydantic import BaseModel
from torch import Tensor

from training.core.errors import InputError
from training.data.embedding.embedder import Embedder
from training.data.embedding.reduction import SPACED_WORD, Rules, SparseEmbedder, WordEmbedder
from training.data.embedding.sentences import SentenceAndWordEmbedder, SentenceEmbedder
from training.data.embedding.views import EmbeddedView
from training.data.schema import EmbeddingKind, Origin, Schema
from training.data.source import ArrayView
from training.networks.sentence_encoder import SentenceEncoder

EMBEDDERS: dict[str, type[Embedder]] = {
    each.kind: each
    for each in (SentenceEmbedder, WordEmbedder, SentenceAndWordEmbedder, SparseEmbedder)
}


@dataclass(frozen=True)
class Embedders:
    """An EmbedderFactory."""

    encoder: SentenceEncoder | None
    schema: Schema

    @property
    def _rules(self) -> Rules:
        """A stored trial's network needs the features that it was trained on."""
        return Rules(SPACED_WORD, evened_width=0) if self.schema.is_migrated else Rules()

    def for_text(self, texts: pa.ChunkedArray, name: str) -> Embedder:
        if not self.encoder:
            return WordEmbedder.fit(texts, name, self._rules)
        sentences = SentenceEmbedder(self.encoder)
        if self.schema.adds_words:
            with contextlib.suppress(InputError):  # The texts may share no words.
                words = WordEmbedder.fit(texts, name, Rules(only_shared=True))
                return SentenceAndWordEmbedder(sentences, words)
        return sentences

    def for_sparse(self, view: ArrayView) -> Embedder:
        return SparseEmbedder.fit(view, self._rules)


class StoredEmbedder(BaseModel):
    origin: Origin
    kind: EmbeddingKind
    spec: dict[str, Any]

    @classmethod
    def of(cls, view: EmbeddedView) -> tuple["StoredEmbedder", dict[str, Tensor]]:
        spec, arrays = view.embedder.portable()
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        return cls(origin=view.origin, kind=view.embedder.kind, spec=spec), tensors

    def restored(self, tensors: Mapping[str, Tensor]) -> EmbeddedView:
        arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
        return EmbeddedView(self.origin, EMBEDDERS[self.kind].restore(self.spec, arrays))
