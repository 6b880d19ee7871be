"""Picks the executor that an address stands for."""

import contextlib
from collections.abc import Iterator

from orchestration.execution.executor import Executor
from orchestration.execution.in_process import InProcessExecutor
from orchestration.progress import ProgressCallback
from search_spaces.sweep import Sweep

EXECUTORS = {"none": InProcessExecutor}
"""Any other address, and the lack of one, is Ray's."""


@contextlib.contextmanager
def sharing_imports(address: str | None) -> Iterator[None]:
    """For a process that has only imported so far: a private Ray's workers are forks of it."""
    with contextlib.ExitStack() as stack:
        if address not in EXECUTORS:
            from orchestration.cluster.fork_server import fork_server
            from orchestration.cluster.session import is_joined

            if not is_joined(address):
                stack.enter_context(fork_server(from_this_process=True))
        yield


def open_executor(address: str | None, sweep: Sweep, callback: ProgressCallback) -> Executor:
    if address in EXECUTORS:
        return EXECUTORS[address](sweep, callback)
    from orchestration.execution.tune import TuneExecutor  # Importing Ray takes seconds.

    return TuneExecutor(sweep, callback, address)
