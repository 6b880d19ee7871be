"""A frozen encoder's features, computed once and kept on disk."""

import contextlib
import hashlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from platformdirs import user_cache_path

from training.core.atomic_files import atomic_write
from training.data.prepare.feature_executor import FeatureExecutor
from training.data.prepare.pipelining import ahead
from training.data.source import Chunk
from training.networks.pretrained import FrozenEncoder


def frozen_features(
    backbone: FrozenEncoder,
    chunks: Iterable[Chunk],
    feature_executor: FeatureExecutor,
    advance: Callable[[int], None],
) -> Iterator[np.ndarray]:
    """Yield the features in parts. They are cached by chunk, so an interruption loses little."""
    folder = user_cache_path("consweep") / "features" / backbone.fingerprint

    def begun(chunk: Chunk) -> Iterable[np.ndarray]:
        file = folder / f"{_fingerprint(chunk.x)}.npy"
        try:
            return [np.load(file)]
        except (OSError, ValueError, EOFError):
            return _kept_in(file, feature_executor.features(backbone, chunk.x))

    try:
        for part in chain.from_iterable(ahead(map(begun, chunks), feature_executor.chunks_ahead)):
            advance(len(part))
            yield part
    finally:
        backbone.cpu()
        torch.cuda.empty_cache()  # The trials need the card next.


def _fingerprint(images: np.ndarray) -> str:
    digest = hashlib.sha256(repr((images.shape, images.dtype.str)).encode())
    digest.update(np.ascontiguousarray(images).data)
    return digest.hexdigest()[:32]


def _kept_in(file: Path, parts: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    done = []
    for part in parts:
        done.append(part)
        yield part
    # A cache that cannot be written only costs time.
    with contextlib.suppress(OSError), atomic_write(file) as partial, partial.open("wb") as stream:
        np.save(stream, np.concatenate(done))
