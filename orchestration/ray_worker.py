"""A Runner in a Ray actor. It takes its deadline from the switchboard, and sends heartbeats."""

import threading
import time
from functools import cache
from typing import Any

import ray

from orchestration.allocation import Allocation
from orchestration.jobs import Job, Report
from orchestration.runner import Runner, Workplace
from training.devices import gpu_trouble
from training.distributed import Team
from training.heartbeat import beats

HEARTBEAT_SECONDS = 2.0


class RayWorker:
    def __init__(
        self, switchboard: Any, workplace: Workplace, allocation: Allocation, team: Team
    ) -> None:
        self._switchboard = switchboard
        self._runner = Runner(workplace, allocation, team)
        self._actor = ray.get_runtime_context().current_actor
        self._trial: int | None = None
        threading.Thread(target=self._send_heartbeats, daemon=True).start()

    def advance(self, job: Job) -> Report:
        seconds_left = ray.get(self._switchboard.begin_stretch.remote(job.trial, self._actor))
        self._trial = job.trial
        return self._runner.advance(job, seconds_left)

    def _send_heartbeats(self) -> None:
        """An epoch can take hours, so the reports alone cannot show that a trial is alive."""
        sent = beats()
        while True:
            time.sleep(HEARTBEAT_SECONDS)
            if sent != (sent := beats()):
                self._switchboard.beat.remote(self._trial)


@cache
def gpu_report(allocation: Allocation) -> Report | None:
    """A report that stops the sweep, if this worker was given a GPU that torch cannot use."""
    cause = unusable_gpu() if allocation.gpus else None
    return Report(stop_cause=cause, left_workers_in_step=False) if cause else None


def unusable_gpu() -> str | None:
    if (trouble := gpu_trouble()) is None:
        return None
    return (
        f"Ray counts a GPU on {ray.util.get_node_ip_address()} that cannot be used; {trouble}. "
        "Mend that node's driver or its build of torch, or run with --gpus 0."
    )
