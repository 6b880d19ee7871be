"""Texts through a pretrained sentence encoder."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pyarrow as pa
import torch

from training.data.embedding.embedder import Arrays, Compute, Embedder
from training.data.source import Chunk
from training.networks.sentence_encoder import SentenceEncoder, SentenceSpec

CHUNK_ROWS = 512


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
