"""Runs the driver's heavy work on worker nodes, because a cluster's head is small."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import ray
import torch

from orchestration.cluster.allocation import Allocation
from orchestration.cluster.nodes import Cluster, trouble_reaching, unreachable
from orchestration.cluster.worker_setup import set_up_worker, unusable_gpu
from orchestration.errors import describe_error
from results.storage.store import Store
from search_spaces.sweep import Sweep
from training.core.errors import SweepFailed
from training.core.plugins import Plugins

Answer = TypeVar("Answer")

RETRIES = 5
WAIT_SECONDS = 1.0


class ActorPool:
    """Ray actors for work outside the trials. Each holds one worker's resources until released."""

    def __init__(
        self,
        cluster: Cluster,
        allocation: Allocation,
        sweep: Sweep,
        waiting: Callable[[str], None],
    ) -> None:
        self._cluster = cluster
        self._allocation = allocation
        self._plugins = sweep.plugins
        self._wait_minutes = sweep.file.budget.wait_minutes
        self._waiting = waiting
        self._wanted = 1
        self._actors: dict[ray.ObjectRef, Any] = {}
        """By the reference that is ready once the actor has started."""
        self._turns = itertools.count()

    def allow(self, actors: int) -> int:
        """Use up to so many, but no more than the trials will have. Return how many that is."""
        most = self._allocation.concurrent * self._allocation.workers
        self._wanted = max(self._wanted, min(actors, most))
        return self._wanted

    def call(self, function: Callable[..., Answer], *arguments: Any) -> Answer:
        """Return `function(device, *arguments)`. It is run again if its node is lost."""
        return self.result(self.begin(function, *arguments))

    def begin(self, function: Callable[..., Any], *arguments: Any) -> ray.ObjectRef:
        """The actors take turns, but none gets work while it waits for a node and others do not."""
        while len(self._actors) < self._wanted:
            self._start_actor()
        starts = list(self._actors)
        started = ray.wait(starts, num_returns=len(starts), timeout=0)[0] or starts[:1]
        actor = self._actors[started[next(self._turns) % len(started)]]
        return actor.call.remote(function, *arguments)

    def result(self, answer: ray.ObjectRef) -> Any:
        one_worker = replace(self._allocation, workers=1)
        self._cluster.restart_wait()
        while not ray.wait([answer], timeout=WAIT_SECONDS)[0]:
            self._cluster.look()
            if shortage := self._cluster.shortage(one_worker, 1, self._wait_minutes):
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

    def check_reaches(self, store: Store) -> None:
        """Unlike the cluster's own check, this calls up a node if there is none."""
        if trouble := self.call(_trouble_reaching, store.location):
            raise unreachable(store, "A worker node", trouble)

    def release(self) -> None:
        for actor in self._actors.values():
            ray.kill(actor)
        self._actors.clear()
        self._wanted = 1

    def _start_actor(self) -> None:
        cpus, gpus = self._allocation.cpus, self._allocation.gpus
        actor_class: Any = ray.remote(_Worker)
        actor = actor_class.options(
            num_cpus=cpus, num_gpus=gpus, max_restarts=RETRIES, max_task_retries=RETRIES
        ).remote(self._plugins, cpus, gpus > 0)
        self._actors[actor.__ray_ready__.remote()] = actor


class _Worker:
    def __init__(self, plugins: Plugins, cpus: int, has_gpu: bool) -> None:
        set_up_worker(cpus, plugins)
        self._device = torch.device("cuda", 0) if has_gpu else torch.device("cpu")
        self._trouble = unusable_gpu() if has_gpu else None

    def call(self, function: Callable[..., Answer], *arguments: Any) -> Answer:
        if self._trouble:
            raise SweepFailed(self._trouble)
        return function(self._device, *arguments)


def _trouble_reaching(_: torch.device, location: str) -> str | None:
    return trouble_reaching(location)
