"""Decides how many trials share one pass, and which can."""

from collections.abc import Callable, Iterator
from itertools import islice

from orchestration.cluster.allocation import Allocation
from orchestration.search.spec import TrialSpec
from search_spaces.sweep import Sweep
from training.core.settings import TrainingSettings
from training.learning.methods.base import Method
from training.registry import method_class


class Packing:
    def __init__(self, sweep: Sweep, note: Callable[[str], None]) -> None:
        self._sweep = sweep
        self._note = note
        self._alone: set[tuple[int, str]] = set()
        self._said: set[str] = set()

    def pack(
        self, lead: TrialSpec, allocation: Allocation, another: Callable[[], TrialSpec | None]
    ) -> list[TrialSpec]:
        """`another` proposes a trial that can share the lead's pass, or returns None."""
        return [lead, *islice(iter(another, None), self._size_for(lead, allocation) - 1)]

    def _size_for(self, lead: TrialSpec, allocation: Allocation) -> int:
        trains = issubclass(method_class(lead.implementation), Method)
        if not trains or (lead.condition, lead.method) in self._alone:
            return 1
        # `auto` does not fuse: on a CPU that is slower, and no GPU has shown a gain yet.
        if (size := self._sweep.file.resources.fuse) in ("auto", 1):
            return 1
        if obstacle := next(self._obstacles(lead, allocation), None):
            self._say(f"Trials of {lead.method} run alone: {obstacle}.")
            return 1
        self._say(f"Up to {size} trials of {lead.method} share one pass.")
        return int(size)

    def give_up(self, spec: TrialSpec, cause: str) -> None:
        if (spec.condition, spec.method) not in self._alone:
            self._alone.add((spec.condition, spec.method))
            self._say(f"Trials of {spec.method} run alone: {cause}.")

    def _obstacles(self, lead: TrialSpec, allocation: Allocation) -> Iterator[str]:
        if allocation.workers > 1:
            yield "each has several workers"
        if not getattr(method_class(lead.implementation), "can_be_fused", False):
            yield "the method's steps cannot be fused"
        if lead.settings.get("compile"):
            yield "they are compiled"

    def _say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._note(text)


def can_share_a_pass(one: TrialSpec, other: TrialSpec) -> bool:
    def shape(spec: TrialSpec) -> object:
        settings = spec.recipe.settings
        assert isinstance(settings, TrainingSettings)
        return spec.milestones, settings.pack_shape

    is_alike = (one.condition, one.method) == (other.condition, other.method)
    return is_alike and shape(one) == shape(other)
