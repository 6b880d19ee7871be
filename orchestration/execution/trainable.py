"""The actor that Tune reuses from trial to trial."""

from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from ray import tune

from orchestration.cluster.allocation import Allocation
from orchestration.cluster.ray_internals import HEAD
from orchestration.execution.coordinator import connect
from orchestration.execution.ray_worker import RayWorker, gpu_failure
from orchestration.search.spec import TrialSpec

if TYPE_CHECKING:
    from orchestration.execution.train_group import TrainGroup

PACK = "job"
ALLOCATION = "allocation"
COORDINATOR = "coordinator"
UPDATES = "report"
"""Pairs of a trial's number and its update, as Tune would flatten a mapping."""

# Even a sliver of a CPU could starve the group's workers, and the head is never preempted.
_GROUP_LEADER_BUNDLE = {HEAD: 0.001}


def pack_in(config: dict[str, Any]) -> list[TrialSpec]:
    return list(map(_parsed, config[PACK]))


@lru_cache(8192)
def _parsed(spec: str) -> TrialSpec:
    """The driver asks for every running trial's at each of Tune's steps."""
    return TrialSpec.model_validate_json(spec)


class TrialActor(tune.Trainable):
    """Trains a pack of one-worker trials in its own process, and hands a larger one to Train.

    Tune reuses an actor only for the same resources, so each keeps to one of the two.
    """

    _group: "TrainGroup | None" = None

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        allocation = Allocation(**config[ALLOCATION])
        bundle = allocation.per_worker if allocation.workers == 1 else _GROUP_LEADER_BUNDLE
        return tune.PlacementGroupFactory([bundle])

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        lead, *_ = pack = pack_in(self.config)
        if self._allocation.workers == 1:
            if failure := gpu_failure(self._allocation):
                return {UPDATES: [(spec.trial, failure) for spec in pack]}
            return {UPDATES: list(self._worker.advance(pack).items())}
        # Single workers need no Ray Train.
        from orchestration.execution.train_group import TrainGroup

        self._group = self._group or TrainGroup(
            *connect(self.config[COORDINATOR]), self._allocation
        )
        update = self._group.advance(lead)
        if not update.left_workers_in_step:
            self._group = None
        return {UPDATES: [(lead.trial, update)]}

    def cleanup(self) -> None:
        if self._group:
            self._group.close()

    @cached_property
    def _allocation(self) -> Allocation:
        return Allocation(**self.config[ALLOCATION])

    @cached_property
    def _worker(self) -> RayWorker:
        return RayWorker(*connect(self.config[COORDINATOR]), self._allocation)
