"""How many threads the numerical libraries use. Ray's shells and jobs set OMP_NUM_THREADS to 1."""

import contextlib
from collections.abc import Iterator

import torch
from threadpoolctl import threadpool_limits

from orchestration.environment import variables


@contextlib.contextmanager
def using_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    # The variable is for libraries that are loaded later.
    with variables(OMP_NUM_THREADS=str(count)), threadpool_limits(count):
        torch.set_num_threads(count)
        try:
            yield
        finally:
            torch.set_num_threads(before)
