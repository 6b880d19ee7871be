"""The actor that Tune reuses from trial to trial."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch
from ray import tune

from orchestration.allocation import Allocation
from orchestration.cluster import HEAD
from orchestration.jobs import Job
from orchestration.ray_worker import RayWorker, gpu_report
from orchestration.switchboard import connect
from training.distributed import Team

if TYPE_CHECKING:
    from orchestration.train_group import TrainGroup

JOB = "job"
ALLOCATION = "allocation"
SWITCHBOARD = "switchboard"
REPORT = "report"

# Even a sliver of a CPU could starve the group's workers, and the head is never preempted.
_GROUP_LEADER_BUNDLE = {HEAD: 0.001}


class TrialActor(tune.Trainable):
    """Trains a one-worker trial in its own process, and hands a larger one to a Train group.

    Tune reuses an actor only for the same resources, so each keeps to one of the two.
    """

    _group: "TrainGroup | None" = None

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        allocation = Allocation(**config[ALLOCATION])
        bundle = allocation.per_worker if allocation.workers == 1 else _GROUP_LEADER_BUNDLE
        return tune.PlacementGroupFactory([bundle])

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        job = Job.model_validate_json(self.config[JOB])
        if self._allocation.workers == 1:
            return {REPORT: gpu_report(self._allocation) or self._worker.advance(job)}
        from orchestration.train_group import TrainGroup  # Single workers need no Ray Train.

        self._group = self._group or TrainGroup(
            *connect(self.config[SWITCHBOARD]), self._allocation
        )
        report = self._group.advance(job)
        if not report.left_workers_in_step:
            self._group = None
        return {REPORT: report}

    def cleanup(self) -> None:
        if self._group:
            self._group.close()

    @cached_property
    def _allocation(self) -> Allocation:
        return Allocation(**self.config[ALLOCATION])

    @cached_property
    def _worker(self) -> RayWorker:
        device = torch.device("cuda", 0) if self._allocation.gpus else torch.device("cpu")
        return RayWorker(*connect(self.config[SWITCHBOARD]), self._allocation, Team(device=device))
