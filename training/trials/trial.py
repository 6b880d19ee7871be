"""The one training loop."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from training.core.plugins import is_reference
from training.core.seeds import derive_seed
from training.learning.augmentation import build_augmentation
from training.learning.batches import Batch, BatchSource, ResidentBatches, StreamedBatches
from training.learning.device_data import DeviceData
from training.learning.distributed import WorkerGroup, synchronise_batch_norm
from training.learning.heartbeat import beat
from training.learning.methods.base import Method, Moment, Stage
from training.learning.optimisation import Optimisation, restore
from training.networks.encoders import compile_encoders
from training.networks.precision import Precision
from training.registry import method_class, task_of
from training.selection.observation import Diverged
from training.trials.evaluator import Evaluation, begin_evaluation
from training.trials.fit_trial import FitTrial
from training.trials.recipe import Recipe

DEFAULT_EVALUATIONS = 4


class _Terms(nn.Module):
    """Leaves a gradient on the loss alone, so that DDP can tell which parameters are idle."""

    def __init__(self, method: Method) -> None:
        super().__init__()
        self.method = method

    def forward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        terms = self.method(batch, moment)
        if undeclared := terms.keys() - {"loss", *self.method.logged}:
            raise TypeError(f"Add {sorted(undeclared)} to `logged`; `forward` returns them.")
        return {name: term.detach() for name, term in terms.items()} | {"loss": terms["loss"]}


@dataclass(frozen=True)
class _Epoch:
    stage: Stage
    number: int
    """Within the stage, from 1."""

    def is_first_to_reach(self, fraction: float) -> bool:
        return (self.number - 1) / self.stage.epochs < fraction <= self.number / self.stage.epochs


@dataclass
class Step:
    batch: Batch
    moment: Moment
    terms: dict[str, Tensor] = field(default_factory=dict)
    """The loss and its parts."""


class Trial:
    """Trains one configuration, on one worker or as one of several that run in step."""

    def __init__(
        self, recipe: Recipe, data: DeviceData, group: WorkerGroup, *, overlaps: bool | None = None
    ) -> None:
        """`overlaps` trains the next epoch while one is scored. By default it does on a GPU."""
        self._recipe = recipe
        self._data = data.rescaled(data.dataset.rescalings.get(recipe.settings.preprocessing))
        self._group = group
        method = recipe.build(data.dataset).to(group.device)
        assert isinstance(method, Method)
        self.method = method
        if group.size > 1 and group.device.type == "cuda":
            synchronise_batch_norm(self.method)
        if method.settings.compile:
            compile_encoders(self.method)
        # A plug-in's read-out may use its weights, which must then hold still.
        pays = group.device.type == "cuda" and not is_reference(recipe.method)
        self._overlaps = pays if overlaps is None else overlaps
        self._ahead: dict[str, Any] | None = None
        """The row of an epoch that is trained, but comes after the latest report."""
        self._began = self._epoch_seconds = 0.0
        self._term_names: list[str] = []
        self.mean_terms = torch.empty(0)
        """Of the loss and its parts, over the latest epoch. It is on the device."""
        stages = self.method.stages()
        self.network = self._synchronised(stages)
        self.precision = Precision(recipe.settings.precision, group.device, data.dataset.kind)
        self._optimisation: Optimisation | None = None
        self._optimiser: torch.optim.Optimizer | None = None
        self._plan = list(_epochs_of(stages))
        self.history: list[dict[str, Any]] = []
        """One row per finished epoch. Only the leader's rows hold the evaluations."""
        self.assignments: np.ndarray | None = None
        """From the leader's latest evaluation."""

    def _synchronised(self, stages: list[Stage]) -> nn.Module:
        network = _Terms(self.method)
        if self._group.size == 1 or not any(stage.optimisation for stage in stages):
            return network
        # BatchNorm's running statistics are copied from the leader when they are needed.
        return DistributedDataParallel(
            network, broadcast_buffers=False, find_unused_parameters=len(stages) > 1
        )

    @property
    def progress(self) -> float:
        return len(self.history) / len(self._plan)

    @property
    def finished(self) -> bool:
        return len(self.history) == len(self._plan)

    @property
    def is_ahead(self) -> bool:
        return self._ahead is not None

    @property
    def must_report(self) -> bool:
        """Whether the epoch that it is ahead by is to be scored, or has diverged."""
        assert self._ahead is not None
        is_last = len(self.history) + 1 == len(self._plan)
        is_scored = is_last or self._is_evaluated(self._plan[len(self.history)])
        return is_scored or not math.isfinite(self._ahead.get("loss", 0))

    def advance(self, seconds: float = math.inf, spare_seconds: float = math.inf) -> None:
        """Train up to the next evaluation, or to the end of the epoch in which `seconds` pass.

        Once `spare_seconds` have passed, no further epoch is trained during the scoring.
        """
        stop_at, late_at = time.monotonic() + seconds, time.monotonic() + spare_seconds
        while not self.finished:
            epoch = self._plan[len(self.history)]
            self._take_next_epoch()
            if self._is_evaluated(epoch) or self.finished:
                score = self._begin_evaluation()
                overlaps = self._overlaps and not self.finished
                overlaps = overlaps and self._group.leader_says(time.monotonic() < late_at)
                self._record(self._training_meanwhile(score, epoch) if overlaps else score())
                return
            if self._group.leader_says(time.monotonic() >= stop_at):
                return

    def evaluate(self) -> None:
        """Add scores to the row of the latest epoch that is trained."""
        if self._ahead:
            self._take_next_epoch()
        self._record(self._begin_evaluation()())

    def _begin_evaluation(self) -> Callable[[], Evaluation | None]:
        objective, seed = self._recipe.objective, self._recipe.seed
        return begin_evaluation(
            self.method, self._data, self._group, objective, seed, self.finished
        )

    def _training_meanwhile(
        self, score: Callable[[], Evaluation | None], epoch: _Epoch
    ) -> Evaluation | None:
        """Score in a thread while the next epoch trains. At a pruning rung, wait briefly first."""
        may_be_pruned = any(map(epoch.is_first_to_reach, self._recipe.milestones))
        with ThreadPoolExecutor(1) as pool:
            scoring = pool.submit(score)
            if may_be_pruned:
                wait([scoring], timeout=self._epoch_seconds / 2)
            if self._group.leader_says(not (may_be_pruned and scoring.done())):
                self._train()
            return scoring.result()

    def _record(self, found: Evaluation | None) -> None:
        if found is not None:
            self.history[-1] |= found.metrics
            self.assignments = found.assignments

    def backward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        """Leave the global batch's gradients in the parameters; return this worker's terms."""
        self.method.zero_grad()
        with self.precision.autocast():
            terms = self.network(batch, moment)
        self.precision.scaler.scale(terms["loss"] * batch.share.weight).backward()
        return {name: term.detach().float() * batch.share.weight for name, term in terms.items()}

    def step(self, batch: Batch, stage: Stage, done: int, steps: int) -> dict[str, Tensor]:
        """Update the weights, when `done` of the stage's `steps` are done."""
        self._enter(stage)
        terms = self.backward(batch, Moment(stage.name, done / steps))
        self._update(batch, stage, done, steps)
        return terms

    def _update(self, batch: Batch, stage: Stage, done: int, steps: int) -> None:
        assert self._optimisation is not None
        assert self._optimiser is not None
        self._optimisation.schedule(self._optimiser, done, steps)
        self.precision.scaler.step(self._optimiser)
        self.precision.scaler.update()
        with torch.no_grad(), self.precision.autocast():
            self.method.after_step(batch, Moment(stage.name, done / steps))

    def batches_for(self, stage: Stage) -> BatchSource:
        settings, problem = self.method.settings, self.method.problem
        source = ResidentBatches if self._data.is_resident else StreamedBatches
        return source(
            self._data,
            build_augmentation(stage.augmenting or settings, problem),
            views=stage.views,
            batch_size=settings.batch_size_for(problem),
            seed=self._recipe.seed,
            group=self._group,
            with_labels=task_of(self.method).trains_on_labels,
        )

    def _enter(self, stage: Stage) -> None:
        if stage.optimisation and stage.optimisation != self._optimisation:
            self._optimisation = stage.optimisation
            self._optimiser = stage.optimisation.build(self.method, self.method.own_rates())

    def _train(self) -> None:
        for step in self.next_epoch():
            step.terms = self.backward(step.batch, step.moment)
        self.end_epoch(self.mean_terms.tolist())

    def next_epoch(self) -> Iterator[Step]:
        """Yield its steps. For each, the caller computes the gradients and sets `terms`."""
        epoch, self._began = self._plan[len(self.history)], time.monotonic()
        if epoch.number == 1:  # A stage may read BatchNorm's running statistics.
            self._group.copy_leader_buffers(self.method)
        self._term_names, self.mean_terms = [], torch.empty(0)
        if epoch.stage.optimisation:
            yield from self._steps(epoch)

    def end_epoch(self, mean_terms: list[float]) -> None:
        """The caller reads `mean_terms`, once an epoch, as that makes the host wait for the GPU."""
        number = len(self.history) + 1
        epoch, losses = self._plan[number - 1], zip(self._term_names, mean_terms, strict=True)
        stage_progress = epoch.number / epoch.stage.epochs
        place = {"epoch": number, "stage": epoch.stage.name, "stage_progress": stage_progress}
        self._ahead, self._epoch_seconds = place | dict(losses), time.monotonic() - self._began

    def _steps(self, epoch: _Epoch) -> Iterator[Step]:
        self.method.train()
        self._enter(stage := epoch.stage)
        # For layers that draw from torch's own generator, such as dropout.
        torch.manual_seed(derive_seed(self._recipe.seed, len(self.history), self._group.rank))
        source, logged = self.batches_for(stage), []
        count = source.steps_per_epoch
        for number in range(count):
            done, total = (epoch.number - 1) * count + number, stage.epochs * count
            batch = source.batch(len(self.history) * count + number)
            yield (step := Step(batch, Moment(stage.name, done / total)))
            self._update(batch, stage, done, total)
            logged.append(torch.stack(list(step.terms.values())))
            beat()
        self._term_names = list(step.terms)
        self.mean_terms = self._group.sum(torch.stack(logged).mean(dim=0)) / self._group.size

    def _take_next_epoch(self) -> None:
        if not self._ahead:
            self._train()
        row, self._ahead = self._ahead, None
        assert row is not None
        if not math.isfinite(row.get("loss", 0)):
            raise Diverged(f"The loss became NaN or infinite in epoch {row['epoch']}.")
        self.history.append(row)

    def _is_evaluated(self, epoch: _Epoch) -> bool:
        every = self.method.settings.eval_every
        regular = [] if every else [i / DEFAULT_EVALUATIONS for i in range(DEFAULT_EVALUATIONS)]
        fractions = (*regular, *self._recipe.milestones, 1.0)
        is_due = every is not None and epoch.number % every == 0
        is_due = is_due or any(map(epoch.is_first_to_reach, fractions))
        return epoch.stage.scored and is_due

    def schedule(self) -> list[tuple[str, float, bool]]:
        """Each epoch's stage, the share of it that is then done, and whether it is due a score."""
        return [
            (e.stage.name, e.number / e.stage.epochs, self._is_evaluated(e)) for e in self._plan
        ]

    def state_dict(self) -> dict[str, Any]:
        """All that the rest of the run depends on. Random draws follow from seed and step."""
        return {
            "method": self.method.state_dict(),
            "optimiser": self._optimiser.state_dict() if self._optimiser else None,
            "scaler": self.precision.scaler.state_dict(),
            "history": self.history,
            "ahead": self._ahead,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.method.load_state_dict(state["method"])
        self._ahead = state.get("ahead")
        for epoch in self._plan[: len(state["history"]) + bool(self._ahead)]:
            self._enter(epoch.stage)
        if self._optimiser:
            restore(self._optimiser, state["optimiser"])
        if state["scaler"]:  # Empty if the checkpoint comes from a device that needs no scaling.
            self.precision.scaler.load_state_dict(state["scaler"])
        self.history = state["history"]


def start_trial(recipe: Recipe, data: DeviceData, group: WorkerGroup) -> Trial | FitTrial:
    trains = issubclass(method_class(recipe.method), Method)
    return (Trial if trains else FitTrial)(recipe, data, group)


def _epochs_of(stages: list[Stage]) -> Iterator[_Epoch]:
    for stage in stages:
        for number in range(1, stage.epochs + 1):
            yield _Epoch(stage, number)
