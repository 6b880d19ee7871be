"""Numbers that differ among the trials of one pass, in code that was written for a float."""

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache, wraps
from typing import Any

import torch
from torch import Tensor


class CannotFuse(Exception):
    """The trials do something that one pass cannot do for all of them."""


class Position:
    """Under vmap, `index` is the place in the pack of the trial that is being computed."""

    index: Tensor

    def pick(self, values: tuple[float, ...]) -> Tensor:
        return _on_device(values, self.index.device)[self.index]


@lru_cache(256)
def _on_device(values: tuple[float, ...], device: torch.device) -> Tensor:
    return torch.tensor(values).to(device, non_blocking=True)


def _arithmetic(operation: Callable[[Any, Any], Any]) -> tuple[Callable[..., Any], ...]:
    def forward(self: "PerTrial", other: Any) -> Any:
        if isinstance(other, Tensor):
            return operation(self.tensor, other)
        return PerTrial(self.combined(operation, other), self.position)

    def reflected(self: "PerTrial", other: Any) -> Any:
        if isinstance(other, Tensor):
            return operation(other, self.tensor)
        return PerTrial(
            self.combined(lambda own, given: operation(given, own), other), self.position
        )

    return forward, reflected


def _comparison(operation: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def compare(self: "PerTrial", other: Any) -> Any:
        if isinstance(other, Tensor):
            return operation(self.tensor, other)
        return _agreed(self.combined(operation, other))

    return compare


def _agreed(answers: Sequence[Any]) -> bool:
    if any(answers) != all(answers):
        raise CannotFuse("its trials take different branches")
    return all(answers)


class PerTrial:
    """Beside a tensor it is each trial's own value. In an `if`, all trials must agree."""

    def __init__(self, values: Sequence[float], position: Position) -> None:
        self.values = tuple(values)
        self.position = position

    @property
    def tensor(self) -> Tensor:
        return self.position.pick(self.values)

    def combined(self, operation: Callable[[Any, Any], Any], other: Any) -> list[Any]:
        return [operation(value, _of_trial(other, n)) for n, value in enumerate(self.values)]

    def __bool__(self) -> bool:
        return _agreed(self.values)

    def __neg__(self) -> "PerTrial":
        return PerTrial([-value for value in self.values], self.position)

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __pow__, __rpow__ = _arithmetic(operator.pow)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        def as_tensor(value: Any) -> Any:
            return value.tensor if isinstance(value, PerTrial) else value

        named = {name: as_tensor(value) for name, value in (kwargs or {}).items()}
        return function(*map(as_tensor, args), **named)


def _of_trial(value: Any, place: int) -> Any:
    return value.values[place] if isinstance(value, PerTrial) else value


def trial_by_trial(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """For a function of one tensor and some numbers that works on the host, without a gradient.

    In a fused pass it is called for each trial, after one copy from the device for all.
    """

    @wraps(function)
    def wrapper(tensor: Tensor, *numbers: Any, **named: Any) -> Tensor:
        def of_trial(own: Tensor, place: int) -> Tensor:
            own_named = {name: _of_trial(number, place) for name, number in named.items()}
            return function(own, *(_of_trial(number, place) for number in numbers), **own_named)

        return _TrialByTrial.apply(tensor.detach(), of_trial)

    return wrapper


class _TrialByTrial(torch.autograd.Function):
    @staticmethod
    def forward(tensor: Tensor, of_trial: Callable[[Tensor, int], Tensor]) -> Tensor:
        return of_trial(tensor, 0)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        """There is no gradient, so nothing is kept."""

    @staticmethod
    def vmap(
        info: Any, in_dims: Any, tensor: Tensor, of_trial: Callable[[Tensor, int], Tensor]
    ) -> tuple[Tensor, int]:
        on_host = tensor.movedim(in_dims[0], 0).cpu()
        results = torch.stack([of_trial(own, place) for place, own in enumerate(on_host)])
        return results.to(tensor.device, non_blocking=True), 0
