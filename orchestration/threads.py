"""How many threads the numerical libraries use. Ray's shells and jobs set OMP_NUM_THREADS to 1."""

import contextlib
import math
import os
from collections.abc import Iterator, Sequence

import torch
from threadpoolctl import threadpool_limits

from orchestration.environment import variables
from training.core.dataset import Dataset
from training.learning.methods.base import BaseMethod, Method

# Waking a thread takes longer than a small operation, so each must be given so much work.
PRODUCTS_PER_THREAD = 100_000_000
"""In one step's forward pass, roughly."""

ROWS_PER_THREAD = 5000
PIXELS_PER_POSITION = 64
"""A convolution's weight is used at about so small a share of an image's positions."""


@contextlib.contextmanager
def using_threads(count: int, for_torch: int | None = None) -> Iterator[None]:
    before = torch.get_num_threads()
    # The variable is for libraries that are loaded later.
    with variables(OMP_NUM_THREADS=str(count)), threadpool_limits(count):
        torch.set_num_threads(for_torch or count)
        try:
            yield
        finally:
            torch.set_num_threads(before)


def users_threads() -> int | None:
    given = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(given)) if given.isdigit() else None


def using_threads_that_pay(
    most: int, dataset: Dataset, methods: Sequence[BaseMethod]
) -> contextlib.AbstractContextManager[None]:
    """torch's follow the networks that train, and the other libraries' follow the data."""
    if most == 1:
        return contextlib.nullcontext()
    for_data = min(most, 1 + len(dataset) // ROWS_PER_THREAD)
    trained = [method for method in methods if isinstance(method, Method)]
    for_steps = min(most, 1 + sum(map(_products_of, trained)) // PRODUCTS_PER_THREAD)
    for_encoding = most if dataset.kind.traits.needs_learned_features else for_data
    return using_threads(for_data, for_steps if trained else for_encoding)


def _products_of(method: Method) -> int:
    weights = sum(parameter.numel() for parameter in method.parameters())
    positions = max(1, math.prod(method.problem.sample_shape[1:]) // PIXELS_PER_POSITION)
    return method.settings.batch_size_for(method.problem) * weights * positions
