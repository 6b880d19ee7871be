"""The objectives after the first, where a sweep lists several."""

from typing import Literal

from search_spaces.schema import SweepFile
from training.answer.task import Task
from training.core.errors import InputError, listing
from training.core.plugins import is_reference
from training.selection.named_objectives import objective_named
from training.selection.objectives import Objective

COSTS = ("parameters", "cpu_seconds", "seconds")
"""The columns of `trials` that may be minimised."""


def first_objective(file: SweepFile) -> Objective | None:
    """None for `auto`."""
    first, *further = file.objectives
    if first in COSTS:
        raise InputError(
            f"objective: the first one names the winner, so it must be a score. List the cost "
            f"after it, as in [auto, {first}]."
        )
    if len({*file.objectives}) < len(file.objectives) or "auto" in further:
        raise InputError("objective: list each one once, and `auto` only first.")
    if further and file.sampler == "cmaes":
        raise InputError("sampler: `cmaes` takes one objective. For several, use `tpe` or `gp`.")
    return None if first == "auto" else objective_named(first)


def further_scores(file: SweepFile) -> list[Objective]:
    return [objective_named(name, COSTS) for name in file.objectives[1:] if name not in COSTS]


def label_free_scores(file: SweepFile) -> tuple[str, ...]:
    """Of the further ones. Each gets a column of its name, as those against labels have."""
    return tuple(each.name for each in further_scores(file) if not each.needs_labels)


def further_directions(file: SweepFile) -> dict[str, Literal["minimize", "maximize"]]:
    return {name: "minimize" if name in COSTS else "maximize" for name in file.objectives[1:]}


def check_can_follow(first: Objective, further: Objective, task: Task) -> None:
    """A further score is taken from what a trial has made for the first."""
    where = f"objective: '{further.name}'"
    if further.task != (None if task.has_assignments else task.name):
        allowed = listing([*task.own_scores, *COSTS])
        raise InputError(f"{where} does not suit this method. It can take {allowed}.")
    if further.needs_labels and not first.needs_labels:
        raise InputError(
            f"{where} needs labels, and they never steer a run that {first.name} ranks. Put it "
            "first, or leave it out."
        )
    lacks_probe = further.probe and not (task.is_probed or first.probe)
    is_own_function = further.needs_labels and is_reference(further.name)
    if further.needs_views or lacks_probe or is_own_function:
        raise InputError(f"{where} can only be the first of several objectives.")
