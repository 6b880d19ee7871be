"""Texts through a pretrained sentence encoder, alone or with their words beside it."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pyarrow as pa
import torch

from training.data.embedding.embedder import Arrays, Compute, Embedder
from training.data.embedding.reduction import WordEmbedder
from training.data.source import Chunk
from training.networks.sentence_encoder import SentenceEncoder, SentenceSpec

CHUNK_ROWS = 512
WORDS_WEIGHT = 0.6
"""Against an embedding of length 1."""

_OF_WORDS = "words."


class SentenceEmbedder(Embedder):
    kind = "sentences"

    def __init__(self, encoder: SentenceEncoder) -> None:
        self._encoder = encoder
        self.width = encoder.width

    def features(self, content: pa.ChunkedArray, compute: Compute) -> Iterator[np.ndarray]:
        def chunks() -> Iterator[Chunk]:
            for start in range(0, len(content), CHUNK_ROWS):
                tokens = self._encoder.tokens(content[start : start + CHUNK_ROWS].to_pylist())
                yield Chunk(tokens, start + np.arange(len(tokens)), {})

        return compute(self._encoder, chunks())

    def __str__(self) -> str:
        return f"embedded by {self._encoder.spec.name}"

    def remarks(self, content: pa.ChunkedArray) -> list[str]:
        long = self._encoder.count_cut_short(content.drop_null().to_pylist())
        most = self._encoder.spec.max_tokens
        return [f"{long:,} text(s) are cut after the model's {most:,} tokens"] if long else []

    def portable(self) -> tuple[dict[str, Any], Arrays]:
        spec, weights = self._encoder.portable()
        return spec.model_dump(), {name: tensor.numpy() for name, tensor in weights.items()}

    @classmethod
    def restore(cls, spec: dict[str, Any], arrays: Arrays) -> Self:
        weights = {name: torch.tensor(array) for name, array in arrays.items()}
        return cls(SentenceEncoder.restore(SentenceSpec.model_validate(spec), weights))


class SentenceAndWordEmbedder(Embedder):
    """An encoder blurs names and jargon, which often are what a topic's texts share."""

    kind = "sentences and words"

    def __init__(self, sentences: SentenceEmbedder, words: WordEmbedder) -> None:
        self._sentences, self._words = sentences, words
        self.width = sentences.width + words.width

    def features(self, content: pa.ChunkedArray, compute: Compute) -> Iterator[np.ndarray]:
        start = 0
        for part in self._sentences.features(content, compute):
            words = self._words.features(content[start : start + len(part)], compute)
            directions = part / np.linalg.norm(part, axis=1, keepdims=True)
            yield np.hstack([directions, WORDS_WEIGHT * np.concatenate(list(words))])
            start += len(part)

    def __str__(self) -> str:
        return f"{self._sentences}, beside {self._words}"

    def remarks(self, content: pa.ChunkedArray) -> list[str]:
        return self._sentences.remarks(content)

    def portable(self) -> tuple[dict[str, Any], Arrays]:
        sentences, weights = self._sentences.portable()
        words, projection = self._words.portable()
        arrays = {**weights, **{_OF_WORDS + name: array for name, array in projection.items()}}
        return {"sentences": sentences, "words": words}, arrays

    @classmethod
    def restore(cls, spec: dict[str, Any], arrays: Arrays) -> Self:
        weights = {name: array for name, array in arrays.items() if not name.startswith(_OF_WORDS)}
        projection = {n.removeprefix(_OF_WORDS): a for n, a in arrays.items() if n not in weights}
        return cls(
            SentenceEmbedder.restore(spec["sentences"], weights),
            WordEmbedder.restore(spec["words"], projection),
        )
