"""Optuna's samplers, set up so that a draw depends only on its seed and on the trials so far."""

import copy
from dataclasses import dataclass
from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import (
    BaseSampler,
    CmaEsSampler,
    GPSampler,
    QMCSampler,
    RandomSampler,
    TPESampler,
)
from optuna.trial import FrozenTrial, TrialState

from training.core.seeds import derive_seed

RANDOM_TRIALS = 8


@dataclass(frozen=True)
class SamplingRule:
    """`sampler: random`. The others override what differs."""

    seed: int
    distributions: dict[str, BaseDistribution]
    """Of every setting that can be drawn."""

    ranks_pruned_trials = True
    """If not, it is shown a pruned trial as a complete one with the last score."""

    def sampler(self, position: int) -> BaseSampler:
        """For the draw at this position among the condition's trials."""
        return self.redrawing(position, 0)

    def redrawing(self, position: int, attempt: int) -> BaseSampler:
        """For when a draw was invalid or not new. A model would only offer the same again."""
        return RandomSampler(self._seed_at(position, attempt))

    def state(self, study: Study) -> dict[str, Any]:
        """What the sampler needs to find in the next finished trial, as `system_attrs`."""
        return {}

    def _seed_at(self, position: int, attempt: int = 0) -> int:
        return derive_seed(self.seed, "draw", position, attempt)


class _TPE(SamplingRule):
    def sampler(self, position: int) -> BaseSampler:
        # `group` models settings under a `when` together with those that they depend on.
        return TPESampler(n_startup_trials=RANDOM_TRIALS, seed=self._seed_at(position), group=True)


class _Sobol(SamplingRule):
    def sampler(self, position: int) -> BaseSampler:
        return _SobolPoint(derive_seed(self.seed, "sobol"), self.distributions, position)


class _GaussianProcess(_TPE):
    """It models the settings that every trial has, and TPE draws the others."""

    ranks_pruned_trials = False

    def sampler(self, position: int) -> BaseSampler:
        return GPSampler(
            seed=self._seed_at(position),
            n_startup_trials=RANDOM_TRIALS,
            independent_sampler=super().sampler(position),
            warn_independent_sampling=False,
        )


class _CMAES(_TPE):
    """It moves the numbers that every trial has, and TPE draws the others."""

    ranks_pruned_trials = False

    def sampler(self, position: int) -> BaseSampler:
        return _UnnumberedCMAES(
            seed=self._seed_at(position),
            independent_sampler=super().sampler(position),
            warn_independent_sampling=False,
        )

    def state(self, study: Study) -> dict[str, Any]:
        """Its generation and distribution, which it writes into the trial that it draws for."""
        study.sampler = self.sampler(0)
        asked = study.ask()
        _ = asked.relative_params
        return study.tell(asked, state=TrialState.FAIL).system_attrs


class _SobolPoint(QMCSampler):
    """Optuna counts the points in the study, which a resumed sweep does not have."""

    def __init__(self, seed: int, distributions: dict[str, BaseDistribution], point: int) -> None:
        super().__init__(scramble=True, seed=seed, warn_independent_sampling=False)
        self._distributions, self._point = distributions, point

    def infer_relative_search_space(self, *_: Any, **__: Any) -> dict[str, BaseDistribution]:
        return {name: each for name, each in self._distributions.items() if not each.single()}

    def _find_sample_id(self, *_: Any, **__: Any) -> int:
        return self._point


class _UnnumberedCMAES(CmaEsSampler):
    """Optuna adds the trial's number to the seed, and a rebuilt study has other numbers."""

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        unnumbered = copy.copy(trial)
        unnumbered.number = 0
        return super().sample_relative(study, unnumbered, search_space)


SAMPLING_RULES: dict[str, type[SamplingRule]] = {
    "tpe": _TPE,
    "random": SamplingRule,
    "qmc": _Sobol,
    "gp": _GaussianProcess,
    "cmaes": _CMAES,
}
