"""The one training loop."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from training.augmentation import build_augmentation
from training.batches import Batch, BatchSource, ResidentBatches
from training.data.dataset import Dataset
from training.device_data import DeviceData
from training.distributed import Team, synchronise_batch_norm
from training.evaluation import Diverged, Evaluator
from training.methods import METHODS
from training.methods.base import Method, Moment, Stage
from training.objectives import Objective
from training.precision import Precision
from training.seeds import derive_seed
from training.settings import TrainingSettings

DEFAULT_EVALUATIONS = 4


@dataclass(frozen=True)
class Recipe:
    """Everything but the data that decides a trial's result."""

    method: str
    settings: TrainingSettings
    clusters: int
    objective: Objective
    seed: int
    milestones: tuple[float, ...] = ()
    """Fractions of each stage at which to evaluate, whatever `eval_every` says."""

    def build(self, dataset: Dataset) -> Method:
        """Build the networks. The same seed gives the same weights on every worker."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            return METHODS[self.method](self.settings, dataset.problem(self.clusters))


@dataclass(frozen=True)
class _Epoch:
    stage: Stage
    number: int
    """Within the stage, from 1."""

    def is_first_to_reach(self, fraction: float) -> bool:
        return (self.number - 1) / self.stage.epochs < fraction <= self.number / self.stage.epochs


class Trial:
    """Trains one configuration, on one worker or as one of several that run in step."""

    def __init__(self, recipe: Recipe, data: DeviceData, team: Team) -> None:
        self._recipe = recipe
        self._team = team
        settings = recipe.settings
        self.method = recipe.build(data.dataset).to(team.device)
        if team.size > 1 and team.device.type == "cuda":
            synchronise_batch_norm(self.method)
        self._network = self._synchronised(self.method)
        self._optimiser = torch.optim.Adam(
            _parameter_groups(self.method, settings),
            lr=settings.learning_rate,
            weight_decay=settings.weight_decay,
            fused=True,
        )
        self._precision = Precision(settings.precision, team.device)
        self._batches: BatchSource = ResidentBatches(
            data,
            build_augmentation(settings, self.method.problem),
            views=self.method.views,
            batch_size=settings.batch_size_for(self.method.problem),
            seed=recipe.seed,
            team=team,
        )
        self._evaluator = Evaluator(self.method, data, self._precision, team, recipe.seed)
        self._plan = list(_epochs_of(self.method.stages()))
        self.history: list[dict[str, Any]] = []
        """One row per finished epoch. Only the leader's rows hold the evaluations."""
        self.assignments: np.ndarray | None = None
        """From the leader's latest evaluation."""

    def _synchronised(self, method: Method) -> nn.Module:
        if self._team.size == 1:
            return method
        # Training never reads BatchNorm's running statistics; evaluation copies the leader's.
        return DistributedDataParallel(method, broadcast_buffers=False)

    @property
    def progress(self) -> float:
        return len(self.history) / len(self._plan)

    @property
    def finished(self) -> bool:
        return len(self.history) == len(self._plan)

    def advance(self, seconds: float = math.inf) -> None:
        """Train up to the next evaluation, or to the end of the epoch in which `seconds` pass."""
        stop_at = time.monotonic() + seconds
        while not self.finished:
            epoch = self._plan[len(self.history)]
            self.history.append(self._train(epoch))
            if self._is_evaluated(epoch):
                self.evaluate()
                return
            if self._team.leader_says(time.monotonic() >= stop_at):
                return

    def evaluate(self) -> None:
        """Add scores to the latest epoch's row, if its stage has any."""
        if not self._plan[len(self.history) - 1].stage.scored:
            return
        evaluation = self._evaluator.evaluate(self._recipe.objective, every_readout=self.finished)
        if evaluation is not None:
            self.history[-1] |= evaluation.metrics
            self.assignments = evaluation.assignments

    def backward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        """Leave the global batch's gradients in the parameters; return this worker's terms."""
        self._optimiser.zero_grad()
        with self._precision.autocast():
            terms = self._network(batch, moment)
        self._precision.scaler.scale(terms["loss"] * batch.share.weight).backward()
        return {name: term.detach() * batch.share.weight for name, term in terms.items()}

    def _train(self, epoch: _Epoch) -> dict[str, Any]:
        self.method.train()
        # For layers that draw from torch's own generator, such as dropout.
        torch.manual_seed(derive_seed(self._recipe.seed, len(self.history), self._team.rank))
        steps = self._batches.steps_per_epoch
        logged = []
        for step in range(steps):
            done = (epoch.number - 1 + step / steps) / epoch.stage.epochs
            moment = Moment(epoch.stage.name, done)
            terms = self.backward(self._batches.batch(len(self.history) * steps + step), moment)
            self._precision.scaler.step(self._optimiser)
            self._precision.scaler.update()
            self.method.after_step(moment)
            logged.append(torch.stack(list(terms.values())))
        # Read once an epoch: reading a tensor makes the host wait for the GPU.
        means = self._team.sum(torch.stack(logged).mean(dim=0)) / self._team.size
        losses = dict(zip(terms, means.tolist(), strict=True))
        number = len(self.history) + 1
        if not math.isfinite(losses["loss"]):
            raise Diverged(f"The loss became NaN or infinite in epoch {number}.")
        return {
            "epoch": number,
            "stage": epoch.stage.name,
            "stage_progress": epoch.number / epoch.stage.epochs,
            **losses,
        }

    def _is_evaluated(self, epoch: _Epoch) -> bool:
        every = self._recipe.settings.eval_every
        regular = [] if every else [i / DEFAULT_EVALUATIONS for i in range(DEFAULT_EVALUATIONS)]
        fractions = (*regular, *self._recipe.milestones, 1.0)
        is_due = every is not None and epoch.number % every == 0
        return epoch.stage.scored and (is_due or any(map(epoch.is_first_to_reach, fractions)))

    def state_dict(self) -> dict[str, Any]:
        """All that the rest of the run depends on. Random draws follow from seed and step."""
        return {
            "method": self.method.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "scaler": self._precision.scaler.state_dict(),
            "history": self.history,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.method.load_state_dict(state["method"])
        self._optimiser.load_state_dict(state["optimiser"])
        if state["scaler"]:  # Empty if the checkpoint comes from a device that needs no scaling.
            self._precision.scaler.load_state_dict(state["scaler"])
        self.history = state["history"]


def _parameter_groups(method: Method, settings: TrainingSettings) -> list[dict[str, Any]]:
    """The rate that suits new layers would wipe out what a pretrained encoder knows."""
    trained = [parameter for parameter in method.parameters() if parameter.requires_grad]
    pretrained = set(method.encoder.parameters()) if settings.finetune else set()
    return [
        {"params": [p for p in trained if p not in pretrained]},
        {"params": [p for p in trained if p in pretrained], "lr": settings.finetune_rate},
    ]


def _epochs_of(stages: list[Stage]) -> Iterator[_Epoch]:
    for stage in stages:
        for number in range(1, stage.epochs + 1):
            yield _Epoch(stage, number)
