"""The actor that Tune reuses from trial to trial."""

from typing import TYPE_CHECKING, Any

import ray
import torch
from ray import tune

from orchestration.jobs import Job
from orchestration.runner import Runner
from orchestration.switchboard import connect
from training.distributed import Team

if TYPE_CHECKING:
    from orchestration.train_group import TrainGroup

JOB = "job"
SWITCHBOARD = "switchboard"
REPORT = "report"


class _Trainable(tune.Trainable):
    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    @property
    def job(self) -> Job:
        return Job.model_validate_json(self.config[JOB])


class SingleWorker(_Trainable):
    """Trains in its own process."""

    def setup(self, config: dict[str, Any]) -> None:
        self._switchboard, workplace = connect(config[SWITCHBOARD])
        device = torch.device("cuda", 0) if workplace.allocation.gpus else torch.device("cpu")
        self._runner = Runner(workplace, Team(device=device))

    def step(self) -> dict[str, Any]:
        seconds_left = ray.get(self._switchboard.seconds_left.remote())
        return {REPORT: self._runner.advance(self.job, seconds_left)}


class GroupLeader(_Trainable):
    """Trains nothing itself; it hands its trials to a Train group."""

    _group: "TrainGroup | None" = None

    def step(self) -> dict[str, Any]:
        from orchestration.train_group import TrainGroup  # Single workers need no Ray Train.

        self._group = self._group or TrainGroup(*connect(self.config[SWITCHBOARD]))
        report = self._group.advance(self.job)
        if not report.left_workers_in_step:
            self._group = None
        return {REPORT: report}

    def cleanup(self) -> None:
        if self._group:
            self._group.close()
