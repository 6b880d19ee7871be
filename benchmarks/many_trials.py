"""Hundreds of simulated trials at once, through the real driver, with a store that takes 50 ms.

Usage: python benchmarks/many_trials.py [CONCURRENT]

The workers and Tune are left out: an executor hands the scheduler each trial's reports on time.
"""

import heapq
import json
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import fsspec
import numpy as np
from fsspec.implementations.memory import MemoryFileSystem

import consweep
from orchestration.cluster.allocation import Allocation
from orchestration.execution.executor import Executor
from orchestration.execution.selection import EXECUTORS
from orchestration.search.scheduler import Scheduler
from orchestration.search.spec import TrialSpec, TrialUpdate

from usage import HERE

CONCURRENT = int(next(iter(sys.argv[1:]), 500))
REQUEST_SECONDS, REPORT_SECONDS, TICK_SECONDS = 0.05, 5.0, 0.25
EPOCHS, ROWS = 12, 10_000
"""Each epoch ends in a report, so a trial takes a minute."""

WARM_SECONDS, MEASURED_SECONDS = EPOCHS * REPORT_SECONDS, 45.0


class SlowStore(MemoryFileSystem):
    protocol = "slow"
    root_marker = ""

    def _open(self, *arguments: Any, **options: Any) -> Any:
        time.sleep(REQUEST_SECONDS)
        return super()._open(*arguments, **options)

    def rm(self, *arguments: Any, **options: Any) -> None:
        time.sleep(REQUEST_SECONDS)
        super().rm(*arguments, **options)


class Measured(Exception):
    """Ends the sweep, which has no weights to make a model of."""


class Simulated(Executor):
    """The trials begin one by one over the first minute. After that, one begins as one ends."""

    def run_trials(
        self, scheduler: Scheduler, inputs: Any, store: Any, check_lease: Callable[[], None]
    ) -> None:
        began, specs, delays, resting = time.monotonic(), {}, [], 0.0
        due = [(began + WARM_SECONDS * slot / CONCURRENT, slot, 0) for slot in range(CONCURRENT)]
        measured_from, ticked = began + WARM_SECONDS, began
        with scheduler.running(Allocation(1, 1, 0.0, CONCURRENT)):
            while (now := time.monotonic()) < measured_from + MEASURED_SECONDS:
                at, slot, epochs = heapq.heappop(due)
                time.sleep(max(0, at - now))
                if now > measured_from:
                    resting += max(0, at - now)
                    delays.append(max(0, now - at))
                if epochs:
                    scheduler.receive_all({specs[slot].trial: update_of(specs[slot], epochs)})
                if epochs in (0, EPOCHS):
                    (specs[slot],), epochs = scheduler.next_pack(), 0
                heapq.heappush(due, (time.monotonic() + REPORT_SECONDS, slot, epochs + 1))
                if now - ticked > TICK_SECONDS:
                    ticked = now
                    check_lease(), scheduler.end_late_trials(), scheduler.tracker.note()
                    self._callback.searching(scheduler.progress())
        raise Measured(
            {
                "concurrent": CONCURRENT,
                "reports_a_second": len(delays) / MEASURED_SECONDS,
                "driver_busy_share": 1 - resting / MEASURED_SECONDS,
                "mean_delay_seconds": float(np.mean(delays)),
                "seconds_to_flush": time.monotonic() - now,
            }
        )


def update_of(spec: TrialSpec, epochs: int) -> TrialUpdate:
    random = np.random.default_rng(spec.trial)
    scores = {"stage": "train", "loss": 1.0, "objective": random.random(), "collapsed": False}
    history = [{"epoch": n, "stage_progress": n / EPOCHS, **scores} for n in range(1, epochs + 1)]
    assignments = random.integers(10, size=ROWS, dtype=np.int32)
    return TrialUpdate(history, epochs / EPOCHS, epochs * REPORT_SECONDS, assignments)


def many_at_once() -> dict[str, float]:
    """In a process of its own, like a real driver."""
    return json.loads(subprocess.check_output([sys.executable, __file__]).splitlines()[-1])


if __name__ == "__main__":
    fsspec.register_implementation("slow", SlowStore)
    EXECUTORS["simulated"] = Simulated
    try:
        consweep.run(
            HERE / "spaces/concurl.yaml",
            data=np.random.default_rng(0).normal(size=(ROWS, 8)),
            clusters=10,
            trials=100_000,
            overrides={"pruning": False, "objective": "modularity"},
            out="fsspec+slow://bucket/run",
            address="simulated",
            progress=False,
        )
    except Measured as measured:
        print(json.dumps({name: round(value, 3) for name, value in measured.args[0].items()}))
