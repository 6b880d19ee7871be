"""One network that stands for several, whose Python attributes may differ."""

import copy
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel
from torch import Tensor, nn

from training.learning.fusing.numbers import CannotFuse, PerTrial, Position

_TORCHS_OWN = frozenset(vars(nn.Module()))
_ABSENT = object()


def stand_in_for(networks: Sequence[nn.Module], position: Position) -> nn.Module:
    """A float that differs becomes a PerTrial. Anything else that differs is gone, so that code
    which reads it fails, and never takes the first trial's value for all."""
    layers = [list(network.modules()) for network in networks]
    if len({tuple(map(type, own)) for own in layers}) > 1:
        raise CannotFuse("its trials have different layers")
    tensors = [*networks[0].parameters(), *networks[0].buffers()]
    stand_in = copy.deepcopy(networks[0], {id(tensor): tensor for tensor in tensors})
    for layer, *originals in zip(stand_in.modules(), *layers, strict=True):
        _merge_into(layer, originals, position)
    return stand_in


def _merge_into(holder: Any, originals: Sequence[Any], position: Position) -> None:
    attributes = vars(holder)
    for name in {name for each in originals for name in vars(each)} - _TORCHS_OWN:
        first, *_ = values = [vars(each).get(name, _ABSENT) for each in originals]
        has_fields = isinstance(first, BaseModel) or dataclasses.is_dataclass(first)
        if has_fields and all(type(value) is type(first) for value in values):
            _merge_into(attributes[name], values, position)
        elif all(_are_equal(first, value) for value in values):
            continue
        elif all(isinstance(value, float) for value in values):
            attributes[name] = PerTrial(values, position)
        elif hasattr(type(holder), name):  # The class's own value would show through.
            raise CannotFuse(f"its trials differ in {name}")
        else:
            attributes.pop(name, None)


def _are_equal(one: Any, other: Any) -> bool:
    if one is other:
        return True
    is_array = isinstance(one, Tensor | np.ndarray)
    return type(one) is type(other) and not is_array and bool(one == other)


class UnchangedState:
    """Notices state that is no tensor, such as a counter, and so is not kept for each trial."""

    def __init__(self, *networks: nn.Module) -> None:
        self._networks = networks
        self._before = dict(self._state())

    def check(self) -> None:
        for (layer, name), value in self._state():
            if not _are_equal(self._before.get((layer, name), _ABSENT), value):
                raise CannotFuse(f"a step sets {type(layer).__name__}.{name}")

    def _state(self) -> Iterator[tuple[tuple[nn.Module, str], Any]]:
        for layer in (layer for network in self._networks for layer in network.modules()):
            for name in vars(layer).keys() - _TORCHS_OWN:
                value = vars(layer)[name]
                is_container = isinstance(value, list | dict | set)
                yield (layer, name), copy.copy(value) if is_container else value
            tensors = [*layer.named_parameters(recurse=False), *layer.named_buffers(recurse=False)]
            yield from (((layer, name), tensor.data_ptr()) for name, tensor in tensors)
