"""Searches on recorded learning curves. A proposal gets the nearest draw that is still unused."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import optuna
import pandas as pd

from orchestration.search.pruner import Pruner
from orchestration.search.sampler import Sampler
from search_spaces.distributions import Distribution
from search_spaces.portfolio import portfolio_for
from training.trials.trial import DEFAULT_EVALUATIONS

from search_problems import DRAWS, SearchProblem

Row = dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    """Of one trial. It has scores only if it was complete and did not collapse."""

    seconds: float
    objective: float = -math.inf
    acc: float = math.nan


@dataclass(frozen=True)
class Curve:
    parameters: dict[str, Any]
    epochs: list[Row]

    def outcome(self, seconds: float) -> Outcome:
        last = self.epochs[-1]
        is_usable = self.is_whole and not last["collapsed"]
        return Outcome(seconds, last["objective"], last["acc"]) if is_usable else Outcome(seconds)

    @property
    def is_whole(self) -> bool:
        return self.epochs[-1]["stage_progress"] == 1 and self.epochs[-1]["epoch"] == EPOCHS

    @property
    def unpruned(self) -> Outcome:
        return self.outcome(list(self.evaluations(()))[-1][1])

    def evaluations(self, shares: tuple[float, ...]) -> Iterator[tuple[list[Row], float]]:
        """The history and the seconds so far, at these shares of each stage and at the end."""
        history, seconds, before = [], self.epochs[0]["start_seconds"], 0.0
        for row in self.epochs:
            seconds += row["training_seconds"] or 0
            reached = row["stage_progress"] or 0
            is_due = any((before if before < reached else 0) < share <= reached for share in shares)
            before = reached
            if (is_due and row["objective"] is not None) or row is self.epochs[-1]:
                seconds += row["scoring_seconds"] or 0
                history = [*history, row]
                yield history, seconds


EPOCHS = 16


class Recording:
    def __init__(self, problem: SearchProblem) -> None:
        self.problem = problem
        (self.space,) = problem.sweep().spaces.values()
        table = pd.read_parquet(problem.curves_file)
        table = table.astype(object).where(table.notna(), None)
        draws = [rows.to_dict("records") for _, rows in table.groupby("draw")]
        curves = [Curve(json.loads(rows[0]["parameters"]), rows) for rows in draws]
        self.curves, self._of_members = curves[:DRAWS], curves[DRAWS:]
        self.portfolio = portfolio_for(self.space, problem.prepared.problem_for(self.space))
        self._points = np.array([self._point(curve.parameters) for curve in self.curves])

    def nearest(self, parameters: Mapping[str, Any], used: set[int], seed: int) -> Curve:
        """Adds it to `used`. A member of the portfolio gets one of its own curves."""
        if parameters in self.portfolio:
            own = [curve for curve in self._of_members if curve.parameters == parameters]
            random = np.random.default_rng([seed, self.portfolio.index(dict(parameters))])
            return own[random.integers(len(own))]
        distances = np.nansum((self._points - self._point(parameters)) ** 2, axis=1)
        distances[list(used)] = np.inf
        used.add(draw := int(distances.argmin()))
        return self.curves[draw]

    def _point(self, parameters: Mapping[str, Any]) -> list[float]:
        search = self.space.search
        return [x for name in search for x in _coordinates(search[name], parameters.get(name))]


def _coordinates(distribution: Distribution, value: Any) -> list[float]:
    """Another choice is as far away as half a range. A setting that does not apply is nowhere."""
    if choices := distribution.choice:
        return [math.nan if value is None else (value == each) / 8**0.5 for each in choices]
    if value is None:
        return [math.nan]
    scale = math.log if distribution.log else float
    low, high = map(scale, distribution.extremes)
    return [(scale(value) - low) / (high - low)]


class Search(Protocol):
    def __call__(self, recording: Recording, seed: int) -> Iterator[Outcome]: ...


def random_search(recording: Recording, seed: int) -> Iterator[Outcome]:
    """Each trial is evaluated only at its end."""
    for draw in np.random.default_rng(seed).permutation(len(recording.curves)):
        yield recording.curves[draw].unpruned


def stock_optuna(recording: Recording, seed: int, portfolio: bool = False) -> Iterator[Outcome]:
    """TPE with Hyperband, at their defaults. A trial is evaluated only where it can be pruned."""
    first = next(row["epoch"] for row in recording.curves[0].epochs if row["objective"] is not None)
    study = optuna.create_study(
        study_name=f"stock-{seed}",
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=seed),
        pruner=optuna.pruners.HyperbandPruner(max_resource=EPOCHS - first + 1),
    )
    used: set[int] = set()
    for member in recording.portfolio if portfolio else ():
        study.enqueue_trial({recording.space.qualified(name): v for name, v in member.items()})
    for _ in recording.curves:
        trial = study.ask()
        curve = recording.nearest(recording.space.draw(trial), used, seed)
        seconds, is_pruned = curve.epochs[0]["start_seconds"], False
        for row in curve.epochs:
            seconds += row["training_seconds"] or 0
            step = (row["epoch"] or 0) - first + 1
            if row["objective"] is not None and (step in (1, 3, 9) or row is curve.epochs[-1]):
                seconds += row["scoring_seconds"]
                trial.report(row["objective"], step)
                if is_pruned := row is not curve.epochs[-1] and trial.should_prune():
                    break
        if is_pruned or not curve.is_whole:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            yield Outcome(seconds)
        else:
            study.tell(trial, curve.epochs[-1]["objective"])
            yield curve.outcome(seconds)


@dataclass(frozen=True)
class Ours:
    """The product's sampler and pruner, under these changes to the sweep file."""

    changes: Mapping[str, Any]

    def __call__(self, recording: Recording, seed: int) -> Iterator[Outcome]:
        problem = recording.problem
        sweep = problem.sweep(seed=seed, **self.changes)
        sampler = Sampler(sweep.conditions[0], problem.prepared, sweep.file)
        pruning, used = sweep.file.pruning, set[int]()
        pruner = Pruner(pruning) if pruning else None
        regular = (n / DEFAULT_EVALUATIONS for n in range(1, DEFAULT_EVALUATIONS + 1))
        shares = (*regular, *(pruning.rungs if pruning else ()))
        for trial in range(len(recording.curves)):
            proposed = sampler.propose(trial, trial).parameters
            curve = recording.nearest(proposed, used, seed)
            state = "complete" if curve.is_whole else "failed"
            for history, seconds in curve.evaluations(shares):  # noqa: B007
                is_admitted = not pruner or pruner.admits(trial, 0, problem.method, history)
                if not is_admitted and history[-1] is not curve.epochs[-1]:
                    state = "pruned"
                    break
            last = history[-1]
            row = {"trial": trial, "method": problem.method, "state": state}
            row |= {"progress": (last["epoch"] or 0) / EPOCHS, "objective": last["objective"]}
            sampler.learn(row, proposed)
            yield curve.outcome(seconds) if state == "complete" else Outcome(seconds)
