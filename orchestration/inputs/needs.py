"""What the entries under `methods` ask of the data, over all the values that they may draw."""

from collections.abc import Iterable
from itertools import product

from search_spaces.space import Space
from search_spaces.sweep import Condition
from training.core.dataset import Problem
from training.core.errors import InputError, listing
from training.core.settings import MethodSettings
from training.registry import task_of

_DECIDING_SETTINGS = ("encoder", "finetune", "augmentation", "batch_size")


def deciding_variants(condition: Condition) -> list[tuple[Space, MethodSettings]]:
    """Each valid combination of the settings that bear on the data, with an example of it."""
    variants = []
    for whole in condition.spaces.values():
        for values in product(*map(whole.values_of, _DECIDING_SETTINGS)):
            space = whole.fixing(dict(zip(_DECIDING_SETTINGS, values, strict=True)))
            if settings := next(space.valid_corners(), None):
                variants.append((space, settings))
    return variants


def any_sets(spaces: Iterable[Space], setting: str, other_than: object) -> bool:
    return any(value != other_than for space in spaces for value in space.values_of(setting))


def picks_readout(spaces: Iterable[Space]) -> bool:
    return any("best" in space.values_of("readout") for space in spaces if space.has("readout"))


def refines(spaces: list[Space]) -> bool:
    return any_sets(spaces, "overcluster", 1) or any_sets(spaces, "smoothing", 0)


def purpose_of(space: Space) -> str:
    size = f" of at least {space.min_samples:,} samples" if space.min_samples else ""
    size += f" in at most {space.max_clusters:,} clusters" if space.max_clusters else ""
    scalings = f" that suits {listing(space.values_of('preprocessing'))}" if space.plan else ""
    return f"{space.method} is only for {space.only_for or 'data'}{size}{scalings}"


def check_methods_suit(condition: Condition) -> None:
    """Refuse what is wrong whatever the data."""
    if condition.data.hints_source and needs_labels(condition):
        raise InputError("hints: they guide a run without labels, and labels rank this one.")
    for space in condition.spaces.values():
        is_for_clusters = refines([space]) or any_sets([space], "recluster", False)
        if is_for_clusters and task_of(space.method_class).trains_on_labels:
            raise InputError(
                f"methods.{space.method}: recluster, overcluster and smoothing are for "
                "clusterings, and this method classifies."
            )


def needs_labels(condition: Condition) -> bool:
    asked = condition.objective
    return condition.task.trains_on_labels or bool(asked and asked.needs_labels)


def first_that_suits(space: Space, problem: Problem) -> MethodSettings:
    errors = []
    for settings in space.valid_corners():
        try:
            settings.check_suits(problem)
        except InputError as error:
            errors.append(error)
        else:
            return settings
    raise errors[0]
