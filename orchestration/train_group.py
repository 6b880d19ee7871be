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

from orchestration.allocation import Allocation
from orchestration.jobs import Job, Report, describe_error
from orchestration.meeting import meeting_config
from orchestration.ray_worker import RayWorker, gpu_report
from orchestration.runner import Workplace
from training.distributed import Team

EXIT_SECONDS = 3.0
_EXIT = b""


class GroupLost(RuntimeError):
    """Tune answers this by starting the trial again, which goes on from its checkpoint."""


class TrainGroup:
    """Has a Runner's `advance`, and runs it in every worker."""

    def __init__(self, switchboard: Any, workplace: Workplace, allocation: Allocation) -> None:
        self._workplace = workplace
        self._allocation = allocation
        self._switchboard = switchboard
        self._name = uuid.uuid4().hex
        self._cause = "one of its processes died"
        self._fitting = threading.Thread(target=self._fit, daemon=True)
        self._fitting.start()

    def advance(self, job: Job) -> Report:
        self._order(job.model_dump_json().encode())
        reply = ray.get(self._switchboard.next_reply.remote(self._name))
        report: Report | None = pickle.loads(reply) if reply else None
        if report and not report.left_workers_in_step:
            # If a worker has died, this error is just its peers noticing.
            report = report if ray.get(self._switchboard.is_whole.remote(self._name)) else None
            ray.get(self._switchboard.disband.remote(self._name))
        if report is None:
            raise GroupLost(f"The trial's group of workers was lost: {self._cause}.")
        return report

    def close(self) -> None:
        self._order(_EXIT)
        self._fitting.join(EXIT_SECONDS)
        ray.get(self._switchboard.disband.remote(self._name))

    def _order(self, message: bytes) -> None:
        self._switchboard.order.remote(self._name, self._allocation.workers, message)

    def _fit(self) -> None:
        workplace, switchboard, name = self._workplace, self._switchboard, self._name
        allocation = self._allocation
        os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "0.5")
        os.environ.setdefault("RAY_TRAIN_METRICS_ENABLED", "0")
        try:
            with tempfile.TemporaryDirectory(prefix="consweep-") as scratch:
                TorchTrainer(
                    lambda: _serve(workplace, allocation, switchboard, name),
                    torch_config=meeting_config(
                        Path(scratch), lambda: _check_gpu(allocation, switchboard, name)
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
            switchboard.reply.remote(name, None)


def _check_gpu(allocation: Allocation, switchboard: Any, name: str) -> None:
    if report := gpu_report(allocation):
        ray.get(switchboard.reply.remote(name, pickle.dumps(report)))
        raise RuntimeError(report.stop_cause)


def _serve(workplace: Workplace, allocation: Allocation, switchboard: Any, name: str) -> None:
    """The function that each Train worker runs."""
    context = ray.train.get_context()
    team = Team(context.get_world_rank(), context.get_world_size(), get_device())
    worker = ray.get_runtime_context().current_actor
    ray.get(switchboard.join.remote(name, worker, get_current_placement_group()))
    runner = RayWorker(switchboard, workplace, allocation, team)
    while (order := ray.get(switchboard.next_order.remote(name, team.rank))) != _EXIT:
        report = runner.advance(Job.model_validate_json(order))
        if team.leads or not report.left_workers_in_step:
            switchboard.reply.remote(name, pickle.dumps(report))
