"""Keeps a loss out of mixed precision."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def full_precision(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Run `function` with autocast off and half-precision arguments raised to float32."""

    @wraps(function)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        tensor = next(value for value in (*args, *kwargs.values()) if isinstance(value, Tensor))
        raised_args: Any = [_raised(value) for value in args]
        raised_kwargs: Any = {name: _raised(value) for name, value in kwargs.items()}
        with torch.autocast(tensor.device.type, enabled=False):
            return function(*raised_args, **raised_kwargs)

    return wrapper


def _raised(value: object) -> object:
    is_half = isinstance(value, Tensor) and value.dtype in (torch.float16, torch.bfloat16)
    return value.float() if is_half and isinstance(value, Tensor) else value
