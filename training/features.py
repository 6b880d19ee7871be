"""A frozen encoder's features, computed once and kept on disk."""

import contextlib
import hashlib
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from platformdirs import user_cache_path

from training.data.source import Chunk
from training.inference import forward_in_batches
from training.pretrained import Backbone

Forward = Callable[[Backbone, np.ndarray], Iterable[np.ndarray]]
"""Passes images through an encoder, here or on another machine, and gives the result in parts."""


def forward_on(device: torch.device, backbone: Backbone, x: np.ndarray) -> Iterator[np.ndarray]:
    return forward_in_batches(backbone.to(device), x, device)


def frozen_features(
    backbone: Backbone,
    chunks: Iterable[Chunk],
    forward: Forward,
    advance: Callable[[int], None],
) -> Iterator[np.ndarray]:
    """Yield each chunk's features. They are cached by chunk, so an interruption loses little."""
    folder = user_cache_path("consweep") / "features" / backbone.fingerprint
    try:
        for chunk in chunks:
            file = folder / f"{_fingerprint(chunk.x)}.npy"
            try:
                features = np.load(file)
                advance(len(features))
            except (OSError, ValueError, EOFError):
                parts = []
                for part in forward(backbone, chunk.x):
                    parts.append(part)
                    advance(len(part))
                features = np.concatenate(parts)
                _keep(file, features)
            yield features
    finally:
        backbone.cpu()
        torch.cuda.empty_cache()  # The trials need the card next.


def _fingerprint(images: np.ndarray) -> str:
    digest = hashlib.sha256(repr((images.shape, images.dtype.str)).encode())
    digest.update(np.ascontiguousarray(images).data)
    return digest.hexdigest()[:32]


def _keep(file: Path, features: np.ndarray) -> None:
    with contextlib.suppress(OSError):  # A cache that cannot be written only costs time.
        file.parent.mkdir(parents=True, exist_ok=True)
        partial = file.with_name(f".{uuid.uuid4().hex}.npy")
        np.save(partial, features)
        partial.replace(file)
