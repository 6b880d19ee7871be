"""A Ray Train group that stays warm: one `TorchTrainer.fit()` serves trial after trial."""

import os
import pickle
import tempfile
import threading
import uuid
from pathlib import Path
from typing import Any

import ray
import ray.train
from ray.train.torch import TorchTrainer, get_device
from ray.util.placement_group import get_current_placement_group

from orchestration.cluster.allocation import Allocation
from orchestration.errors import describe_error
from orchestration.execution.ray_worker import RayWorker, TrialContext, gpu_failure
from orchestration.execution.rendezvous import rendezvous_config
from orchestration.search.spec import TrialSpec, TrialUpdate
from training.learning.distributed import WorkerGroup

EXIT_SECONDS = 3.0
_EXIT = b""


class GroupLost(RuntimeError):
    """Tune answers this by starting the trial again, which goes on from its checkpoint."""


class TrainGroup:
    """The leader's end of a group: it sends each worker the trial, and waits for the update."""

    def __init__(self, coordinator: Any, context: TrialContext, allocation: Allocation) -> None:
        self._context = context
        self._allocation = allocation
        self._coordinator = coordinator
        self._name = uuid.uuid4().hex
        self._cause = "one of its processes died"
        self._fitting = threading.Thread(target=self._fit, daemon=True)
        self._fitting.start()

    def advance(self, spec: TrialSpec) -> TrialUpdate:
        self._order(spec.model_dump_json().encode())
        reply = ray.get(self._coordinator.next_reply.remote(self._name))
        update: TrialUpdate | None = pickle.loads(reply) if reply else None
        if update and not update.left_workers_in_step:
            # If a worker has died, this error is just its peers noticing.
            update = update if ray.get(self._coordinator.is_whole.remote(self._name)) else None
            ray.get(self._coordinator.disband.remote(self._name))
        if update is None:
            raise GroupLost(f"The trial's group of workers was lost: {self._cause}.")
        return update

    def close(self) -> None:
        self._order(_EXIT)
        self._fitting.join(EXIT_SECONDS)
        ray.get(self._coordinator.disband.remote(self._name))

    def _order(self, message: bytes) -> None:
        self._coordinator.order.remote(self._name, self._allocation.workers, message)

    def _fit(self) -> None:
        context, coordinator, name = self._context, self._coordinator, self._name
        allocation = self._allocation
        os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "0.5")
        os.environ.setdefault("RAY_TRAIN_METRICS_ENABLED", "0")
        try:
            with tempfile.TemporaryDirectory(prefix="consweep-") as scratch:
                TorchTrainer(
                    lambda: _serve(context, allocation, coordinator, name),
                    torch_config=rendezvous_config(
                        Path(scratch), lambda: _check_gpu(allocation, coordinator, name)
                    ),
                    scaling_config=ray.train.ScalingConfig(
                        num_workers=allocation.workers,
                        use_gpu=allocation.gpus > 0,
                        resources_per_worker=allocation.per_worker,
                    ),
                    run_config=ray.train.RunConfig(name=name, storage_path=scratch),
                ).fit()
        except Exception as error:
            self._cause = describe_error(error)
        finally:
            coordinator.reply.remote(name, None)


def _check_gpu(allocation: Allocation, coordinator: Any, name: str) -> None:
    if update := gpu_failure(allocation):
        ray.get(coordinator.reply.remote(name, pickle.dumps(update)))
        raise RuntimeError(update.stop_cause)


def _serve(context: TrialContext, allocation: Allocation, coordinator: Any, name: str) -> None:
    """The function that each Train worker runs."""
    train = ray.train.get_context()
    group = WorkerGroup(train.get_world_rank(), train.get_world_size(), get_device())
    worker = ray.get_runtime_context().current_actor
    ray.get(coordinator.join.remote(name, worker, get_current_placement_group()))
    runner = RayWorker(coordinator, context, allocation, group)
    while (order := ray.get(coordinator.next_order.remote(name, group.rank))) != _EXIT:
        (update,) = runner.advance([TrialSpec.model_validate_json(order)]).values()
        if group.leads or not update.left_workers_in_step:
            coordinator.reply.remote(name, pickle.dumps(update))
