"""Finds the objective that a sweep file names: one of ours, a score column, or a function."""

import inspect
import math
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, Literal

from training.core.dataset import DataKind
from training.core.errors import InputError, listing, near_miss
from training.core.plugins import check_is_own_function, is_reference, load_object
from training.selection.objectives import OBJECTIVES, Objective, Outcome, ValidationScore

_PROBE_OF_COLUMN: dict[str, Literal["knn", "linear"] | None] = {
    **dict.fromkeys(("acc", "nmi", "ari", "purity", "head_acc", "medium_acc", "tail_acc")),
    "knn_balanced_acc": "knn",
    "linear_balanced_acc": "linear",
    "linear_top5": "linear",
}
_OFFERED = ("x", "labels", "neighbours", "clusters")


class FunctionObjective(Objective):
    """A user's function of the assignments, and of whichever of _OFFERED it names."""

    def __init__(self, reference: str, function: Callable[..., Any]) -> None:
        check_is_own_function(reference, function)
        self.name = reference
        if not (parameters := list(inspect.signature(function).parameters.values())):
            raise InputError(f"{reference} must take the assignments as its first argument.")
        others = parameters[1:]
        if unknown := [p for p in others if p.name not in _OFFERED and p.default is p.empty]:
            raise InputError(
                f"{reference}: nothing can be given for '{unknown[0].name}'. After the "
                f"assignments, an objective may take {listing(_OFFERED)}."
            )
        self._wanted = [p.name for p in others if p.name in _OFFERED]
        self.needs_labels = "labels" in self._wanted
        if self.needs_labels and "neighbours" in self._wanted:
            raise InputError(f"{reference} may take labels or neighbours, but not both.")

    def needs_graph(self, kind: DataKind) -> bool:
        return "neighbours" in self._wanted

    def score(self, outcome: Outcome) -> float | None:
        dataset = outcome.dataset
        is_labelled = self.needs_labels and dataset.labels is not None
        if self.needs_labels and not is_labelled:
            return None  # A test split may have no labels.
        rows = dataset.labelled_rows if is_labelled else slice(None)
        offered: dict[str, Callable[[], Any]] = {
            "x": lambda: dataset.x[rows].copy(),
            "labels": lambda: dataset.labels[rows],  # type: ignore[index]
            "neighbours": lambda: outcome.graph.neighbours[:, : outcome.graph.reach].copy(),
            "clusters": lambda: outcome.clusters,
        }
        function: Any = load_object(self.name)  # By name, so that this object can be pickled.
        value = function(
            outcome.assignments[rows].copy(), **{n: offered[n]() for n in self._wanted}
        )
        if not math.isfinite(value):
            raise ValueError(f"The objective {self.name} returned {value}.")
        return float(value)


def objective_named(name: str, others: Iterable[str] = ()) -> Objective:
    """`others` are further names that the caller would have taken."""
    if name in OBJECTIVES:
        return OBJECTIVES[name]
    if name in _PROBE_OF_COLUMN:
        return _column(name)
    if is_reference(name):
        return _function(name, load_object(name))
    known = ["auto", *OBJECTIVES, *_PROBE_OF_COLUMN, *others]
    raise InputError(
        f"objective: unknown value '{name}'.{near_miss(name, known)} Allowed: {listing(known)}, or "
        "your own module:function."
    )


@cache
def _column(name: str) -> Objective:
    return ValidationScore(name, _PROBE_OF_COLUMN[name])


_function = cache(FunctionObjective)
