"""Proposes settings for one condition with Optuna. The study is rebuilt from the tables."""

import contextlib
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from heapq import nlargest
from typing import Any, cast

import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import RandomSampler
from optuna.trial import FixedTrial, FrozenTrial, TrialState, create_trial

from orchestration.inputs.condition_input import ConditionInput
from orchestration.search.sampling_rules import SAMPLING_RULES
from orchestration.search.spec import TrialSpec
from results.tables.parquet import Row
from search_spaces.distributions import Suggester
from search_spaces.objective_list import further_directions
from search_spaces.portfolio import portfolio_for
from search_spaces.schema import SweepFile
from search_spaces.sweep import Condition
from training.core.errors import InputError
from training.core.settings import MethodSettings, TrainingSettings

MAX_DRAWS = 50
MAX_REMEMBERED = 200
"""A draw's time grows with the trials. At so many, all but the best and latest are forgotten."""

KEPT_BEST, KEPT_LATEST = 40, 100
MAX_AVOIDED = 32
_PROGRESS_STEPS = 1000


@dataclass(frozen=True)
class Proposal:
    method: str
    parameters: dict[str, Any]
    settings: MethodSettings


class Sampler:
    """One condition's Optuna study, driven by ask and tell."""

    def __init__(self, condition: Condition, data: ConditionInput, file: SweepFile) -> None:
        self._condition = condition
        self._data = data
        self._pool = {space.method: space for space in data.pool}
        self._competing = sorted(space.method for space in data.pool if space.quota is None)
        self._rule = SAMPLING_RULES[file.sampler](condition.seed, self._distributions())
        self._further = further_directions(file)
        self._study = self._new_study()
        self._portfolios = {
            space.method: portfolio_for(space, data.problem_for(space)) if file.portfolio else []
            for space in data.pool
        }
        """The members that may still be untried."""
        self._running: dict[int, int] = {}
        """The study's own number for each running trial."""
        self._finished: list[FrozenTrial] = []
        self._tried: set[tuple[str, frozenset[tuple[str, Any]]]] = set()

    def _new_study(self) -> optuna.Study:
        return optuna.create_study(directions=["maximize", *self._further.values()])

    def _distributions(self) -> dict[str, BaseDistribution]:
        trial = optuna.create_study(sampler=RandomSampler(0)).ask()
        if self._competing[1:]:
            trial.suggest_categorical("method", self._competing)
        for space in self._pool.values():
            for name, distribution in space.search.items():
                distribution.draw(trial, space.qualified(name), space.type_of(name))
        return trial.distributions

    def propose(self, trial: int, position: int, due: str | None = None) -> Proposal:
        """Return valid settings that are new, unless the space has no new ones left.

        The draw is seeded by the trial's `position` in its condition, and not by a state that a
        resumed sweep would lack. `due` is the method, if it is not the search's to choose.
        """
        if due and (space := self._pool[due]).plan:
            # Each is tried once, so one that is new is left while the method is due.
            parameters = next(each for each in space.plan if self.note_tried(due, each))
            return Proposal(due, parameters, space.settings(parameters))
        if listed := self._next_listed([due] if due else self._competing):
            return listed
        return self._next_member(trial, position, due, {}) or self._drawn(trial, position, due, {})

    def propose_beside(
        self, lead: TrialSpec, trial: int, position: int, due: str | None
    ) -> Proposal | None:
        """As `propose`, but a draw keeps those settings of `lead` that a pack must share.

        None if another method is due, or if no such draw is new.
        """
        if due != lead.method and (due or lead.method not in self._competing):
            return None
        space, settings = self._condition.spaces[lead.method], lead.recipe.settings
        assert isinstance(settings, TrainingSettings)
        if self._pool[lead.method].plan or not space.search:
            return self.propose(trial, position, due)
        if listed := self._next_listed([due] if due else self._competing):
            return listed
        shared = {name: v for name, v in lead.parameters.items() if settings.binds_a_pack(name)}
        if not space.holds(shared):
            return None
        fixed = {"method": lead.method} | {space.qualified(name): v for name, v in shared.items()}
        if member := self._next_member(trial, position, due, fixed):
            return member
        with contextlib.suppress(InputError):
            proposal = self._drawn(trial, position, due, fixed)
            return proposal if trial in self._running else None
        return None

    def _drawn(self, trial: int, position: int, due: str | None, fixed: dict[str, Any]) -> Proposal:
        repeated: Proposal | InputError | None = None
        for attempt in range(MAX_DRAWS):
            asked = self._ask(position, attempt, fixed)
            method, parameters = self._draw(asked, due)
            space = self._condition.spaces[method]
            try:
                settings = space.settings(parameters)
                settings.check_suits(self._data.problem_for(space))
            except InputError as error:
                repeated = repeated or error
            else:
                proposal = Proposal(method, parameters, settings)
                if self.note_tried(method, parameters) or not asked.params:
                    self._note_running(trial, asked)
                    return proposal
                repeated = repeated if isinstance(repeated, Proposal) else proposal
            self._study.tell(asked, state=TrialState.FAIL)
        assert repeated is not None
        if isinstance(repeated, InputError):
            raise InputError(f"{MAX_DRAWS} draws in a row were invalid. One of them: {repeated}")
        return repeated

    def _note_running(self, trial: int, asked: optuna.Trial) -> None:
        """TPE steers away from running trials, and each of them slows a draw."""
        self._running[trial] = asked.number
        if len(self._running) > MAX_AVOIDED:
            self._study.tell(self._running.pop(min(self._running)), state=TrialState.FAIL)

    def _next_listed(self, methods: list[str]) -> Proposal | None:
        """The next of `first` that is untried and suits the data."""
        for space in (self._pool[method] for method in methods):
            for parameters in space.first_draws:
                with contextlib.suppress(InputError):
                    settings = space.settings(parameters)
                    settings.check_suits(self._data.problem_for(space))
                    if self.note_tried(space.method, parameters):
                        return Proposal(space.method, parameters, settings)
        return None

    def _next_member(
        self, trial: int, position: int, due: str | None, otherwise: dict[str, Any]
    ) -> Proposal | None:
        """The next of the portfolio. Settings that it lacks are `otherwise`, or are drawn."""
        for method in [due] if due else self._competing:
            while self._portfolios[method]:
                member, space = self._portfolios[method].pop(0), self._pool[method]
                tried = (dict(values) for own, values in self._tried if own == method)
                if any(all(each.get(k, v) == v for k, v in member.items()) for each in tried):
                    continue
                fixed = {"method": method} | {space.qualified(k): v for k, v in member.items()}
                with contextlib.suppress(InputError):
                    return self._drawn(trial, position, due, otherwise | fixed)
        return None

    def note_tried(self, method: str, parameters: Mapping[str, Any]) -> bool:
        """Return whether these parameters are new."""
        is_new = not self.has_tried(method, parameters)
        self._tried.add((method, frozenset(parameters.items())))
        return is_new

    def has_tried(self, method: str, parameters: Mapping[str, Any]) -> bool:
        return (method, frozenset(parameters.items())) in self._tried

    def learn(self, row: Row, parameters: Mapping[str, Any]) -> None:
        """Add a finished trial. TPE ranks pruned ones by how far they got, and failed ones last."""
        if row["trial"] in self._running:
            self._study.tell(self._running.pop(row["trial"]), state=TrialState.FAIL)
        self.note_tried(row["method"], parameters)
        space = self._condition.spaces[row["method"]]
        if not space.holds(parameters):  # Optuna takes no value from outside a range.
            return
        named = {space.qualified(name): value for name, value in parameters.items()}
        replay = FixedTrial({"method": row["method"], **named})
        self._draw(replay, None if row["method"] in self._competing else row["method"])
        values = [self._value_of(row), *map(row.get, self._further)]
        is_scored = row["state"] == "pruned" and row["objective"] is not None
        step = round(_PROGRESS_STEPS * row["progress"])
        with _experimental_features():
            state = self._rule.state(self._study)
        finished = create_trial(
            state=TrialState.PRUNED if None in values else TrialState.COMPLETE,
            values=None if None in values else cast(list[float], values),
            system_attrs=state,
            intermediate_values={step: row["objective"]} if is_scored else {},
            params=replay.params,
            distributions=replay.distributions,
        )
        self._study.add_trial(finished)
        self._finished.append(finished)
        if len(self._finished) >= MAX_REMEMBERED:
            self._forget()

    def _value_of(self, row: Row) -> float | None:
        if self._rule.ranks_pruned_trials:
            return row["objective"] if row["state"] == "complete" else None
        if row["objective"] is not None:
            return row["objective"]
        return min((t.values[0] for t in self._finished if t.values), default=None)

    def _forget(self) -> None:
        older, latest = self._finished[:-KEPT_LATEST], self._finished[-KEPT_LATEST:]
        front = [each.values for each in self._study.best_trials] if self._further else []
        complete = [trial for trial in older if trial.values]
        best = nlargest(KEPT_BEST, complete, key=lambda t: (t.values in front, t.values))
        self._finished = [*best, *latest]
        known = self._study.get_trials(deepcopy=False)
        self._study = self._new_study()
        self._study.add_trials([*(known[n] for n in self._running.values()), *self._finished])
        self._running = {trial: number for number, trial in enumerate(self._running)}

    def _draw(self, sampler: Suggester, due: str | None) -> tuple[str, dict[str, Any]]:
        methods = [due] if due else self._competing
        method = sampler.suggest_categorical("method", methods) if methods[1:] else methods[0]
        return method, self._condition.spaces[method].draw(sampler)

    def _ask(self, position: int, attempt: int, fixed: dict[str, Any]) -> optuna.Trial:
        rule = self._rule
        with _experimental_features():
            sampler = rule.redrawing(position, attempt) if attempt else rule.sampler(position)
        self._study.sampler = sampler
        if fixed:
            self._study.enqueue_trial(fixed)
        return self._study.ask()


def _experimental_features() -> contextlib.AbstractContextManager[None]:
    return warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning)
