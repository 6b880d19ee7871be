"""Decides how many trials share one pass, and which can."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from orchestration.cluster.allocation import Allocation
from orchestration.inputs.loader import ConditionInput
from orchestration.search.spec import TrialSpec
from search_spaces.sweep import Sweep
from training.methods import method_class
from training.methods.base import Method
from training.plugins import is_reference
from training.settings import TrainingSettings

MAX_AUTO_SIZE = 8
LEAST_ROUNDS = 2
"""Of packs, so that the sampler has results to learn from."""

SMALL_ENCODERS = ("mlp", "small_cnn")


class Packing:
    def __init__(
        self, sweep: Sweep, inputs: list[ConditionInput], note: Callable[[str], None]
    ) -> None:
        self._sweep = sweep
        self._inputs = inputs
        self._note = note
        self._alone: set[tuple[int, str]] = set()
        self._said: set[str] = set()

    def size_for(self, lead: TrialSpec, allocation: Allocation) -> int:
        trains = issubclass(method_class(lead.implementation), Method)
        if not trains or (lead.condition, lead.method) in self._alone:
            return 1
        if (size := self._wanted_size(lead, allocation)) == 1:
            return 1
        if obstacle := next(self._obstacles(lead, allocation), None):
            self._say(f"Trials of {lead.method} run alone: {obstacle}.")
            return 1
        self._say(f"Up to {size} trials of {lead.method} share one pass.")
        return size

    def give_up(self, spec: TrialSpec, cause: str) -> None:
        if (spec.condition, spec.method) not in self._alone:
            self._alone.add((spec.condition, spec.method))
            self._say(f"Trials of {spec.method} run alone: {cause}.")

    def _wanted_size(self, lead: TrialSpec, allocation: Allocation) -> int:
        if (fuse := self._sweep.file.resources.fuse) != "auto":
            return fuse
        if not allocation.gpus:  # A CPU's time goes to arithmetic, which fusing does not save.
            return 1
        conditions = self._sweep.conditions
        for_each_device = sum(each.trials for each in conditions) // allocation.concurrent
        in_turn = min(conditions[lead.condition].trials, for_each_device)
        for_each_shape = conditions[lead.condition].trials // self._shapes(lead)
        return max(1, min(MAX_AUTO_SIZE, in_turn // LEAST_ROUNDS, for_each_shape))

    def _shapes(self, lead: TrialSpec) -> int:
        """A pack has one, so the search needs about so many packs to see them all."""
        pool, settings = self._inputs[lead.condition].pool, lead.recipe.settings
        assert isinstance(settings, TrainingSettings)
        space = next(space for space in pool if space.method == lead.method)
        counts = [
            len(options.choice) if options.choice else int(np.ptp(options.extremes)) + 1
            for name, options in space.search.items()
            if settings.binds_a_pack(name) and space.type_of(name) is not float
        ]
        competing = 1 if space.quota else sum(each.quota is None for each in pool)
        return competing * math.prod(counts) if lead.role == "search" else 1

    def _obstacles(self, lead: TrialSpec, allocation: Allocation) -> Iterator[str]:
        settings, kind = lead.recipe.settings, self._inputs[lead.condition].train.dataset.kind
        if allocation.workers > 1:
            yield "each has several workers"
        if not getattr(method_class(lead.implementation), "can_be_fused", False):
            yield "the method's steps cannot be fused"
        if lead.settings.get("compile"):
            yield "they are compiled"
        if self._sweep.file.resources.fuse != "auto":
            return
        if is_reference(lead.implementation):
            yield "a plug-in is fused only if resources.fuse is a number"
        if (encoder := settings.encoder_for(kind)) not in SMALL_ENCODERS:
            yield f"{encoder} is fused only if resources.fuse is a number"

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
