"""Remembers small results by the content of an array, so that a worker's trials share them."""

import hashlib
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar

import numpy as np

MAX_RESULTS = 24

Result = TypeVar("Result")


def memoised(function: Callable[..., Result]) -> Callable[..., Result]:
    """Unlike `functools.lru_cache`, it takes an array, and does not keep that alive."""
    results: dict[Hashable, Result] = {}

    @wraps(function)
    def remembering(x: np.ndarray, *arguments: Any) -> Result:
        key = (hashlib.sha256(np.ascontiguousarray(x).data).digest(), x.shape, arguments)
        results[key] = results.pop(key) if key in results else function(x, *arguments)
        if len(results) > MAX_RESULTS:
            del results[next(iter(results))]
        return results[key]

    return remembering
