"""Spreads the decoding of images and a frozen encoder's work over a cluster's nodes."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import ray
import torch

from orchestration.cluster.actor_pool import ActorPool
from training.data.images.layout import Converted, Converting, ImageLayout
from training.data.prepare.feature_executor import FeatureExecutor
from training.data.prepare.pipelining import ahead, batched
from training.data.source import ImageItem
from training.networks.pretrained import FrozenEncoder

IMAGES_PER_WORKER = 20_000
"""Fewer are done before another node would have started."""

FILES_PER_TASK = 64
TASKS_PER_WORKER = 2


class RemoteFeatureExecutor(FeatureExecutor):
    """Works on the ActorPool. Only the head can see the files, so it sends their bytes."""

    def __init__(self, pool: ActorPool) -> None:
        super().__init__(torch.device("cpu"))
        self._pool = pool
        self._backbones: dict[str, ray.ObjectRef] = {}

    def converting(self, images: int) -> Converting | None:
        workers = self._pool.allow(images // IMAGES_PER_WORKER)
        self.chunks_ahead = TASKS_PER_WORKER * workers
        return self._converted if images >= IMAGES_PER_WORKER else None

    def features(self, backbone: FrozenEncoder, images: np.ndarray) -> Iterable[np.ndarray]:
        if backbone.fingerprint not in self._backbones:
            self._backbones[backbone.fingerprint] = ray.put(backbone)
        reference = [self._backbones[backbone.fingerprint]]  # In a list, Ray does not fetch it.
        return self._results([self._pool.begin(_features, reference, images)])

    def _converted(self, layout: ImageLayout, files: Iterable[ImageItem]) -> Iterator[Converted]:
        tasks = (
            self._pool.begin(_converted, layout, list(map(_content, batch)))
            for batch in batched(files, FILES_PER_TASK)
        )
        return self._results(ahead(tasks, self.chunks_ahead))

    def _results(self, tasks: Iterable[ray.ObjectRef]) -> Iterator:
        for task in tasks:
            yield from self._pool.result(task)


def _content(item: ImageItem) -> ImageItem:
    with contextlib.suppress(OSError):  # The decoder will fail on it too, and report that.
        return item.read_bytes() if isinstance(item, Path) else item
    return item


def _converted(_: torch.device, layout: ImageLayout, files: list[ImageItem]) -> list[Converted]:
    return list(layout.converted(files))


_loaded: dict[ray.ObjectRef, FrozenEncoder] = {}
"""A worker keeps the latest encoder on its device."""


def _features(
    device: torch.device, backbone: list[ray.ObjectRef], images: np.ndarray
) -> list[np.ndarray]:
    if backbone[0] not in _loaded:
        _loaded.clear()
        _loaded[backbone[0]] = ray.get(backbone[0])
    return list(FeatureExecutor(device).features(_loaded[backbone[0]], images))
