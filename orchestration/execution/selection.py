"""Picks the executor that an address stands for."""

from orchestration.execution.executor import Executor
from orchestration.execution.in_process import InProcessExecutor
from orchestration.progress import ProgressCallback
from search_spaces.sweep import Sweep

EXECUTORS = {"none": InProcessExecutor}
"""Any other address, and the lack of one, is Ray's."""


def open_executor(address: str | None, sweep: Sweep, callback: ProgressCallback) -> Executor:
    if address in EXECUTORS:
        return EXECUTORS[address](sweep, callback)
    from orchestration.execution.tune import TuneExecutor  # Importing Ray takes seconds.

    return TuneExecutor(sweep, callback, address)
