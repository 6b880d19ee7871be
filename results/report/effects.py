"""How the searched settings bear on a trial's place in the leaderboard.

Places are used and not scores, so that a pruned or collapsed trial counts as a poor one.
"""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.stats import spearmanr
from sklearn.ensemble import RandomForestRegressor
from sklearn.inspection import permutation_importance

from results.report.material import Material
from results.tables.space import Limits, Range
from results.tables.words import setting

MIN_TRIALS = 6
MAX_TRIALS = 1000
NOT_APPLIED = -1.0
EDGE = 0.2
"""The share of a range, at each end, that counts as its edge."""

MIN_TREND = 0.4
MIN_EXPLAINED = 0.15


@dataclass(frozen=True)
class Importance:
    method: str
    trials: int
    shares: dict[str, float]
    """By setting, largest first."""

    explained: float
    """The R² of predicting the place of a trial that was left out."""


@dataclass(frozen=True)
class Edge:
    """A best value near the `upper` or `lower` end of its range, and a range with more room."""

    method: str
    name: str
    value: float
    end: str
    allowed: Range
    wider: Range

    def __str__(self) -> str:
        span = f"{setting(min(self.allowed.values))} to {setting(max(self.allowed.values))}"
        return (
            f"The best {self.name}, {setting(self.value)}, is at the {self.end} edge of its range "
            f"({span}), and trials improve towards that edge."
        )

    @property
    def override(self) -> str:
        """What `--set` takes to widen the range."""
        values = ",".join(map(str, self.wider.values))
        return f"methods.{self.method}.search.{self.name}.{self.wider.kind}=[{values}]"


def varied_settings(material: Material, method: str) -> list[str]:
    drawn = [material.parameters[row["trial"]] for row in material.ranked_of(method)]
    names = material.space.ranges[method]
    return [name for name in names if len({each[name] for each in drawn if name in each}) > 1]


def importance(material: Material, method: str) -> Importance | None:
    if method not in material.importances:
        material.importances[method] = _importance(material, method)
    return material.importances[method]


def _importance(material: Material, method: str) -> Importance | None:
    rows, names = material.ranked_of(method), varied_settings(material, method)
    if len(rows) < MIN_TRIALS or not names or len({row["objective"] for row in rows}) == 1:
        return None
    x = np.stack([_positions(material, method, name) for name in names], axis=1)
    step = -(-len(rows) // MAX_TRIALS)
    x, places = x[::step], _places(material, method)[::step]
    forest = RandomForestRegressor(48, min_samples_leaf=2, oob_score=True, random_state=0)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of very few trials.
        forest.fit(x, places)
    losses = permutation_importance(forest, x, places, n_repeats=3, random_state=0).importances_mean
    shares = losses.clip(min=0) / max(losses.clip(min=0).sum(), 1e-12)
    by_size = {names[n]: float(shares[n]) for n in np.argsort(-shares, kind="stable")}
    return Importance(method, len(rows), by_size, forest.oob_score_)


def edges(material: Material, limits: Mapping[str, Mapping[str, Limits]]) -> list[Edge]:
    """Settings whose best value is at an end of its range, with the trials improving towards it.

    An end that is the setting's own limit does not count.
    """
    if material.best is None:
        return []
    method, found = material.best["method"], []
    for name, value in material.parameters[material.best["trial"]].items():
        allowed = material.space.ranges[method][name]
        end = _end_near(allowed, value)
        if end and _trend(material, method, name) * (1 if end == "upper" else -1) > MIN_TREND:
            own = limits.get(method, {}).get(name, (None, None))
            wider = allowed.widened(end, own, is_whole=isinstance(value, int))
            found += [Edge(method, name, value, end, allowed, wider)] if wider != allowed else []
    return found


def _end_near(allowed: Range, value: float) -> str | None:
    if not allowed.is_numeric or (allowed.kind == "choice" and len(allowed.values) < 3):
        return None
    if allowed.position(value) >= 1 - EDGE:
        return "upper"
    is_floor = min(allowed.values) == 0 or (isinstance(value, int) and value == 1)
    return "lower" if allowed.position(value) <= EDGE and not is_floor else None


def _trend(material: Material, method: str, name: str) -> float:
    positions = _positions(material, method, name)
    applied = positions != NOT_APPLIED
    positions, places = positions[applied], _places(material, method)[applied]
    if len(positions) < 3 or np.ptp(positions) == 0 or np.ptp(places) == 0:
        return 0.0
    return -spearmanr(positions, places).statistic


def _positions(material: Material, method: str, name: str) -> np.ndarray:
    allowed = material.space.ranges[method][name]
    drawn = (material.parameters[row["trial"]] for row in material.ranked_of(method))
    return np.array([allowed.position(d[name]) if name in d else NOT_APPLIED for d in drawn])


def _places(material: Material, method: str) -> np.ndarray:
    """Trials that tie share a place."""
    keys = [(row["state"], row["objective"]) for row in material.ranked_of(method)]
    firsts: dict[tuple[str, float], int] = {}
    return np.array([firsts.setdefault(key, place) for place, key in enumerate(keys)])
