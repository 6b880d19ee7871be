"""Checks the methods on a GPU against the CPU, and times it beside a conventional loop.

Usage: python benchmarks/cuda_check.py [--method NAME]... [--encoder NAME] [--compile]

It needs neither Ray nor any data. Without a GPU it takes the same steps on the CPU, at a tiny size,
which shows only that the script works. It exits with 1 if a check fails.
"""

import contextlib
import io
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import torch
import typer

from training.core.dataset import DataKind, Dataset
from training.core.devices import best_device
from training.learning.methods.base import Method, Moment
from training.registry import METHODS, task_of
from training.trials.pack import train_together

import fused_steps
from conventional_loop import conventional_stepper
from stepping import CLUSTERS, new_trial, stepper, steps_a_second

TOLERANCE = 1e-2
TARGET = 3
WAITING_STAGES = {("protocol", "rebalance")}
"""Its transport plan is solved on the host."""

CHECKED = [name for name, kind in METHODS.items() if task_of(kind).has_assignments]
"""The detector is left out: its proposals are drawn on the device, so no CPU run matches it."""

CPU, DEVICE = torch.device("cpu"), best_device()


@dataclass(frozen=True)
class Size:
    batch: int
    steps: int
    warm_up: int
    loaders: int


def noise(count: int) -> Dataset:
    images = np.random.default_rng(0).integers(0, 256, (count, 3, 32, 32), dtype=np.uint8)
    return Dataset(images, np.arange(count) % CLUSTERS, kind=DataKind.PHOTOS)


def is_trained(method: str) -> bool:
    return issubclass(METHODS[method], Method)


def settings_of(method: str, **wanted: object) -> dict:
    """Those of `wanted` that the method has."""
    return {name: v for name, v in wanted.items() if name in METHODS[method].Settings.model_fields}


def small_trial(method: str, device: torch.device, seed: int = 0, **changes: object):
    small = {"encoder": "small_cnn", "encoder_width": 8, "batch_size": 32, "embedding_dim": 8}
    quick = {"epochs": 4, "restarts": 1, "attention_dropout": 0.0, "features": "untrained"}
    return new_trial(
        method, settings_of(method, **small, **quick, **changes), noise(64), device, seed
    )


def difference_from_cpu(method: str) -> float:
    """The largest relative one, over each stage's loss and gradient, or else the features."""
    own, other = (small_trial(method, device, precision="float32") for device in (CPU, DEVICE))
    pairs = []
    if not is_trained(method):
        x = torch.tensor(noise(32).x) / 255
        with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            pairs.append((own.method.encoder(x), other.method.encoder(x.to(DEVICE))))
    for stage in _stages(own):
        batch = own.batches_for(stage).batch(0)
        views = [view.to(DEVICE) for view in batch.views]
        copy = replace(other.batches_for(stage).batch(0), views=views)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            results = _outcome(own, batch, stage), _outcome(other, copy, stage)
        pairs += zip(*results, strict=True)
    return float(np.max([(a - b.cpu()).norm() / a.norm().clamp_min(1e-6) for a, b in pairs]))


def _stages(trial) -> list:
    return trial.method.stages() if isinstance(trial.method, Method) else []


def _outcome(trial, batch, stage) -> list[torch.Tensor]:
    loss = trial.backward(batch, Moment(stage.name, 0))["loss"]
    gradients = [p.grad.flatten() for p in trial.method.parameters() if p.grad is not None]
    return [loss, torch.cat(gradients)]


def waiting_stages(method: str) -> list[str]:
    """Those in which a step makes the host wait for the GPU."""
    trial, waiting = small_trial(method, DEVICE), []
    for number, stage in enumerate(_stages(trial)):
        if stage.optimisation:
            step = stepper(trial, number)
            step()  # The first of an epoch brings the order of the rows.
            try:
                with _forbidding_waits():
                    step()
            except RuntimeError as error:
                if "synchronizing" not in str(error):
                    raise
                waiting.append(stage.name)
    return waiting


@contextlib.contextmanager
def _forbidding_waits() -> Iterator[None]:
    forbid = torch.cuda.set_sync_debug_mode if DEVICE.type == "cuda" else lambda _: None
    forbid("error")
    try:
        yield
    finally:
        forbid("default")


def resumed_on_the_device(method: str) -> None:
    """A whole trial in the default precision, of which the CPU does the first stretch."""
    first, second, file = small_trial(method, CPU), small_trial(method, DEVICE), io.BytesIO()
    if is_trained(method):
        first.advance()
        torch.save(first.state_dict(), file)
        second.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    while not second.finished:
        second.advance()
    assert len(second.assignments) == 64


def difference_of_a_pack(method: str) -> float:
    """The largest relative one between a fused trial's first epoch's loss and its own alone."""
    pack, apart = (
        [small_trial(method, DEVICE, seed, precision="float32") for seed in range(3)] for _ in "12"
    )
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        train_together(pack, 0)
        for trial in pack + apart:
            trial.advance(0, 0)
    own, other = (np.array([t.history[0]["loss"] for t in trials]) for trials in (pack, apart))
    return float(np.abs(own / other - 1).max())


def check(method: str) -> bool:
    difference, waiting = difference_from_cpu(method), waiting_stages(method)
    resumed_on_the_device(method)
    if is_trained(method) and METHODS[method].can_be_fused:
        difference = max(difference, difference_of_a_pack(method))
    is_sound = difference < TOLERANCE and {(method, name) for name in waiting} <= WAITING_STAGES
    waits = f"the host waits in {', '.join(waiting)}" if waiting else "no wait was seen"
    print(f"{method}: {'ok' if is_sound else 'FAILED'}; {difference:.0e} off at most; {waits}")
    return is_sound


def timed(method: str, size: Size, **wanted: object) -> None:
    """Images a second in the first stage that can be scored."""
    # Whitening needs more rows than dimensions.
    narrow = {"embedding_dim": size.batch // 2} if size.batch < 128 else {}
    settings = settings_of(method, batch_size=size.batch, restarts=1, **narrow, **wanted)
    dataset = noise(size.batch * (size.steps + size.warm_up + 1))
    trial = new_trial(method, settings, dataset, DEVICE)
    number, stage = next(pair for pair in enumerate(_stages(trial)) if pair[1].scored)
    rates = [steps_a_second(stepper(trial, number), size.steps, DEVICE, size.warm_up)]
    for mixed in (False, True):
        plain = new_trial(method, settings | {"compile": False}, dataset, DEVICE).method
        step = conventional_stepper(plain, stage, dataset.x, size.loaders, mixed=mixed)
        rates.append(steps_a_second(step, size.steps, DEVICE, size.warm_up))
    ours, usual, with_bfloat16 = (size.batch * rate for rate in rates)
    print(
        f"{method}: {ours:,.0f} images a second, {ours / usual:.1f} times the conventional loop's "
        f"{usual:,.0f} ({with_bfloat16:,.0f} with bfloat16)"
    )


def main(
    method: Annotated[list[str] | None, typer.Option()] = None,
    encoder: str = "resnet18",
    compile: bool = False,
) -> None:
    began, has_gpu = time.monotonic(), DEVICE.type == "cuda"
    print(f"On {torch.cuda.get_device_name()}" if has_gpu else "No GPU: CUDA is not checked.")
    are_sound = [check(name) for name in method or CHECKED]
    torch.backends.cudnn.benchmark = True
    loaders = min(8, os.cpu_count() or 1)
    size = Size(256, 60, 2 * loaders + 4, loaders) if has_gpu else Size(16, 1, 1, 0)
    print(f"With {encoder}, in batches of {size.batch}. On a GPU the target is {TARGET} times.")
    for name in filter(is_trained, method or CHECKED):
        timed(name, size, encoder=encoder, compile=compile)
    if has_gpu:
        print("Seconds a step, where the target is 5 times:", fused_steps.seconds())
    print(f"Done in {time.monotonic() - began:.0f} s.")
    raise typer.Exit(0 if all(are_sound) else 1)


if __name__ == "__main__":
    typer.run(main)
