"""Stops weak trials early. It compares only trials of one condition, method and stage."""

import copy
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import optuna
from optuna.pruners import HyperbandPruner
from optuna.trial import FrozenTrial

from results.tables.parquet import Row
from search_spaces.schema import Pruning

MIN_PEERS = 4


class PruningRule(ABC):
    """Judges trials that are alike, as each reaches a rung."""

    def __init__(self, pruning: Pruning) -> None:
        self._pruning = pruning

    def observe(self, trial: int, rung: int, objective: float) -> None:  # noqa: B027 (optional)
        """Called before `admits`, for all the trials that reach a rung together."""

    @abstractmethod
    def admits(self, trial: int, rung: int, objective: float) -> bool:
        """`rung` counts from 0. It is asked once for each trial and rung."""


class _Percentile(PruningRule):
    """Asynchronous successive halving, by a quantile of the scores at each rung."""

    def __init__(self, pruning: Pruning) -> None:
        super().__init__(pruning)
        self._scores: dict[int, dict[int, float]] = defaultdict(dict)

    def observe(self, trial: int, rung: int, objective: float) -> None:
        self._scores[rung].setdefault(trial, objective)

    def admits(self, trial: int, rung: int, objective: float) -> bool:
        scores = list(self._scores[rung].values())
        bar = np.quantile(scores, 1 - self._pruning.keep)
        return len(scores) < MIN_PEERS or bool(objective >= bar)


class _Hyperband(PruningRule):
    """Optuna's, in a study whose unit of resource is the first rung."""

    def __init__(self, pruning: Pruning) -> None:
        super().__init__(pruning)
        factor = pruning.reduction_factor
        # The half keeps Optuna's logarithm from rounding a bracket away.
        pruner = _ByOwnNumber(1, int(factor ** len(pruning.rungs) * 1.5), factor)
        # Optuna picks a trial's bracket by the study's name, which is random unless it is given.
        self._study = optuna.create_study(study_name="rungs", direction="maximize", pruner=pruner)
        self._trials: dict[int, optuna.Trial] = {}

    def admits(self, trial: int, rung: int, objective: float) -> bool:
        if trial not in self._trials:
            self._study.enqueue_trial({}, user_attrs={"trial": trial})
            self._trials[trial] = self._study.ask()
        self._trials[trial].report(objective, self._pruning.reduction_factor**rung)
        return not self._trials[trial].should_prune()


class _ByOwnNumber(HyperbandPruner):
    """Optuna numbers the trials as they reach the first rung, and a resumed sweep would differ."""

    def _get_bracket_id(self, study: optuna.Study, trial: FrozenTrial) -> int:
        renumbered = copy.copy(trial)
        renumbered.number = trial.user_attrs["trial"]
        return super()._get_bracket_id(study, renumbered)


PRUNING_RULES: dict[str, type[PruningRule]] = {"percentile": _Percentile, "hyperband": _Hyperband}


class Pruner:
    """Takes trials' histories, and asks the rule about each rung that is new."""

    def __init__(self, pruning: Pruning) -> None:
        self._rungs = pruning.rungs
        self._rules: dict[tuple[int, str, str], PruningRule] = defaultdict(
            lambda: PRUNING_RULES[pruning.rule](pruning)
        )
        self._judged: set[tuple[int, str, int]] = set()

    def observe(self, trial: int, condition: int, method: str, history: Sequence[Row]) -> None:
        for rung, row in self._rungs_in(history):
            self._rules[condition, method, row["stage"]].observe(trial, rung, row["objective"])

    def admits(self, trial: int, condition: int, method: str, history: Sequence[Row]) -> bool:
        """Note the trial's scores at the rungs that it has reached; say whether it may go on.

        It is judged once at each rung, even if a restart takes it there again.
        """
        self.observe(trial, condition, method, history)
        is_admitted = True
        for rung, row in self._rungs_in(history):
            if (trial, row["stage"], rung) not in self._judged:
                self._judged.add((trial, row["stage"], rung))
                rule = self._rules[condition, method, row["stage"]]
                is_admitted &= rule.admits(trial, rung, row["objective"])
        return is_admitted

    def _rungs_in(self, history: Sequence[Row]) -> list[tuple[int, Row]]:
        reached: dict[tuple[str, int], Row] = {}
        for row in history:
            for rung, share in enumerate(self._rungs):
                if row["stage_progress"] >= share:
                    reached.setdefault((row["stage"], rung), row)
        return [
            (rung, row) for (_, rung), row in reached.items() if row.get("objective") is not None
        ]
