"""Trials of one method and shape that take their steps together."""

import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import torch

from training.fusing.fused_pass import FusedPass, Terms
from training.fusing.stacking import stacked
from training.loop.batches import Batch
from training.loop.trial import Trial, backward_of_each, train_epoch
from training.methods.base import Moment

RACED_STEPS = 4
"""Of each kind. The quickest counts, as the first pays for warming up."""


class Race:
    """Times a pack's first steps fused and the next ones apart. Both give the same gradients."""

    def __init__(self) -> None:
        self._seconds: dict[bool, list[float]] = defaultdict(list)

    @property
    def is_lost(self) -> bool:
        return self._is_over and min(self._seconds[True]) > min(self._seconds[False])

    @property
    def _is_over(self) -> bool:
        return len(self._seconds[False]) == RACED_STEPS

    def backward(
        self, trials: Sequence[Trial], fused: FusedPass, batches: Sequence[Batch], moment: Moment
    ) -> list[Terms]:
        fuses = not self.is_lost if self._is_over else len(self._seconds[True]) < RACED_STEPS
        backward = fused.backward if fuses else partial(backward_of_each, trials)
        if self._is_over:
            return backward(batches, moment)
        device = batches[0].share.group.device
        began = _when_idle(device)
        terms = backward(batches, moment)
        self._seconds[fuses].append(_when_idle(device) - began)
        return terms


def _when_idle(device: torch.device) -> float:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def train_together(trials: Sequence[Trial], seconds: float, race: Race | None = None) -> None:
    """Train up to an evaluation, or to the end of the epoch in which `seconds` pass.

    Each trial is left one epoch ahead: its own `advance` then scores it, or finds it diverged.
    After an exception the trials are in no defined state.
    """
    stop_at, networks = time.monotonic() + seconds, [trial.network for trial in trials]
    with stacked(networks) as stacks:
        fused = FusedPass(networks, stacks, [trial.precision for trial in trials])
        backward = partial(race.backward, trials, fused) if race else fused.backward
        while True:
            train_epoch(trials, backward)
            fused.end_epoch()
            if any(trial.must_report for trial in trials) or time.monotonic() >= stop_at:
                return
            for trial in trials:
                trial.advance(0)
