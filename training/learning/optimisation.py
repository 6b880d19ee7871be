"""A stage's optimiser and its schedule."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import nn
from torch.optim import SGD, Adam

from training.core.settings import TrainingSettings

SGD_MOMENTUM = 0.9


@dataclass(frozen=True)
class Optimisation:
    """Consecutive stages that have equal ones share an optimiser and its state."""

    kind: Literal["adam", "sgd"]
    rate: float
    weight_decay: float = 0.0
    warmup: float = 0.0
    """The share of the stage over which the rate rises linearly."""

    drops: tuple[float, ...] = ()
    """The shares of the stage at which the rate is multiplied by `drop_factor`."""

    drop_factor: float = 0.1
    anneals: bool = False
    """Whether the rate falls linearly towards 0 over the stage."""

    @classmethod
    def of(cls, settings: TrainingSettings) -> "Optimisation":
        return cls(settings.optimiser, settings.learning_rate, settings.weight_decay)

    def build(
        self, network: nn.Module, own_rates: Mapping[nn.Parameter, float]
    ) -> torch.optim.Optimizer:
        by_rate: dict[float, list[nn.Parameter]] = {}
        for parameter in network.parameters():
            if parameter.requires_grad:
                by_rate.setdefault(own_rates.get(parameter, self.rate), []).append(parameter)
        groups = [{"params": params, "full_rate": rate} for rate, params in by_rate.items()]
        if self.kind == "adam":
            return Adam(groups, weight_decay=self.weight_decay, fused=True)
        sgd = SGD(groups, momentum=SGD_MOMENTUM, weight_decay=self.weight_decay, fused=True)
        _ready_to_fuse(sgd)
        return sgd

    def schedule(self, optimiser: torch.optim.Optimizer, step: int, steps: int) -> None:
        """Set the rates for this step, counted from 0, of the stage's `steps`."""
        risen = min(1, (step + 1) / max(1, self.warmup * steps))
        dropped = self.drop_factor ** sum(step >= share * steps for share in self.drops)
        left = 1 - step / steps if self.anneals else 1
        for group in optimiser.param_groups:
            group["lr"] = group["full_rate"] * risen * dropped * left


def restore(optimiser: torch.optim.Optimizer, state: dict[str, Any]) -> None:
    optimiser.load_state_dict(state)
    _ready_to_fuse(optimiser)


def _ready_to_fuse(optimiser: torch.optim.Optimizer) -> None:
    """A fused step needs its state laid out as the weights are, and a checkpoint's may not be."""
    for group in optimiser.param_groups:
        group["fused"] = True
        for parameter in group["params"]:
            own = optimiser.state[parameter]
            # It also fails if some have momentum and some, which a later stage trains, do not.
            if "momentum" in group and own.get("momentum_buffer") is None:
                own["momentum_buffer"] = torch.zeros_like(parameter)
            for name, values in own.items():
                if values.ndim == parameter.ndim > 1:
                    own[name] = torch.empty_like(parameter).copy_(values)
