"""Runs the driver's heavy work on a worker node, because a cluster's head is small."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import ray
import torch

from orchestration.allocation import Allocation
from orchestration.cluster import Cluster, trouble_reaching, unreachable
from orchestration.jobs import describe_error
from results.store import Store
from training.errors import SweepFailed
from training.features import forward_on
from training.plugins import Plugins
from training.pretrained import Backbone

Answer = TypeVar("Answer")

RETRIES = 5
WAIT_SECONDS = 1.0


class Helper:
    """Holds what one of a trial's workers would, from its first call until it is released."""

    def __init__(
        self,
        cluster: Cluster,
        allocation: Allocation,
        plugins: Plugins,
        waiting: Callable[[str], None],
    ) -> None:
        self._cluster = cluster
        self._allocation = allocation
        self._plugins = plugins
        self._waiting = waiting
        self._actor: Any = None
        self._backbones: dict[str, ray.ObjectRef] = {}

    def call(self, function: Callable[..., Answer], *arguments: Any) -> Answer:
        """Return `function(device, *arguments)`. It is run again if its node is lost."""
        cpus, gpus = self._allocation.cpus, self._allocation.gpus
        if self._actor is None:
            actor_class: Any = ray.remote(_Worker)
            self._actor = actor_class.options(
                num_cpus=cpus, num_gpus=gpus, max_restarts=RETRIES, max_task_retries=RETRIES
            ).remote(self._plugins, cpus, gpus > 0)
        answer = self._actor.call.remote(function, *arguments)
        while not ray.wait([answer], timeout=WAIT_SECONDS)[0]:
            self._cluster.look()
            if shortage := self._cluster.shortage(1, cpus, gpus):
                self._waiting(shortage)
        try:
            return ray.get(answer)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError as error:
            raise SweepFailed(
                f"A worker kept dying, perhaps for lack of memory. {describe_error(error)} "
                "The same command goes on from here."
            ) from error

    def forward(self, backbone: Backbone, images: np.ndarray) -> list[np.ndarray]:
        if backbone.fingerprint not in self._backbones:
            self._backbones[backbone.fingerprint] = ray.put(backbone)
        return self.call(_features, self._backbones[backbone.fingerprint], images)

    def check_reaches(self, store: Store) -> None:
        """Unlike the cluster's own check, this calls up a node if there is none."""
        if trouble := self.call(_trouble_reaching, store.location):
            raise unreachable(store, "A worker node", trouble)

    def release(self) -> None:
        if self._actor is not None:
            ray.kill(self._actor)
        self._actor = None
        self._backbones.clear()


class _Worker:
    def __init__(self, plugins: Plugins, cpus: int, has_gpu: bool) -> None:
        torch.set_num_threads(cpus)
        plugins.install()
        self._device = torch.device("cuda", 0) if has_gpu else torch.device("cpu")

    def call(self, function: Callable[..., Answer], *arguments: Any) -> Answer:
        return function(self._device, *arguments)


def _features(device: torch.device, backbone: Backbone, images: np.ndarray) -> list[np.ndarray]:
    return list(forward_on(device, backbone, images))


def _trouble_reaching(_: torch.device, location: str) -> str | None:
    return trouble_reaching(location)
