"""Trials of one method and shape that take their steps together."""

import time
from collections.abc import Sequence

import torch

from training.learning.fusing.fused_pass import FusedPass
from training.learning.fusing.stacking import stacked
from training.trials.trial import Trial


def train_together(trials: Sequence[Trial], seconds: float) -> None:
    """Train up to an evaluation, or to the end of the epoch in which `seconds` pass.

    Each trial is left one epoch ahead: its own `advance` then scores it, or finds it diverged.
    After an exception the trials are in no defined state.
    """
    stop_at, networks = time.monotonic() + seconds, [trial.network for trial in trials]
    with stacked(networks) as stacks:
        fused = FusedPass(networks, stacks, [trial.precision for trial in trials])
        while True:
            for steps in zip(*(trial.next_epoch() for trial in trials), strict=True):
                found = fused.backward([step.batch for step in steps], steps[0].moment)
                for step, terms in zip(steps, found, strict=True):
                    step.terms = terms
            means = torch.stack([trial.mean_terms for trial in trials]).tolist()
            for trial, own in zip(trials, means, strict=True):
                trial.end_epoch(own)
            fused.end_epoch()
            if any(trial.must_report for trial in trials) or time.monotonic() >= stop_at:
                return
            for trial in trials:
                trial.advance(0)
