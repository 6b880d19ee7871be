"""The one actor through which trials reach the driver's data, its clock and their Train workers.

It belongs to the driver, so it outlives any trial. That lets it free a dead group's resources,
which Ray Train does only through the dashboard, and a private Ray has none. It never opens what
it carries, so on a cluster it need not import torch.
"""

import asyncio
import contextlib
import pickle
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup, remove_placement_group

WATCH_SECONDS = 1.0


@dataclass
class _Group:
    orders: dict[int, asyncio.Queue[bytes]] = field(
        default_factory=lambda: defaultdict(asyncio.Queue)
    )
    replies: asyncio.Queue[bytes | None] = field(default_factory=asyncio.Queue)
    workers: list[Any] = field(default_factory=list)
    placement: PlacementGroup | None = None
    watcher: asyncio.Task[None] | None = None


class Coordinator:
    """Holds the context and the deadline, collects heartbeats, and queues the groups' messages."""

    def __init__(self, context: list[ray.ObjectRef], deadline: float) -> None:
        self._context = context  # In a list, so that Ray does not fetch it.
        self._deadline = deadline
        self._groups: dict[str, _Group] = defaultdict(_Group)
        self._workers: dict[int, bytes] = {}
        """One pickled actor of each trial. A group is disbanded when any of its workers dies."""
        self._beating: set[int] = set()
        self._narrowed: dict[int, list[int]] = {}
        """The trials to train, of a pack that is no longer whole. By the pack's first trial."""

    async def context(self) -> list[ray.ObjectRef]:
        return self._context

    async def set_deadline(self, deadline: float) -> None:
        self._deadline = deadline

    async def begin_stretch(self, pack: list[int], worker: bytes) -> tuple[float, list[int]]:
        """Return the seconds left, by the driver's clock, and the trials to train."""
        trials = self._narrowed.get(pack[0], pack)
        self._workers |= dict.fromkeys(trials, worker)
        self._beating.update(trials)
        return self._deadline - time.time(), trials

    async def narrow(self, first: int, trials: list[int]) -> None:
        self._narrowed[first] = trials

    async def beat(self, pack: list[int]) -> None:
        self._beating.update(pack)

    async def take_heartbeats(self) -> set[int]:
        """The trials that have made progress since the last call."""
        beating, self._beating = self._beating, set()
        return beating

    async def kill_worker_of(self, trial: int) -> None:
        ray.kill(pickle.loads(self._workers.pop(trial)))

    async def join(self, name: str, worker: Any, placement: PlacementGroup) -> None:
        group = self._groups[name]
        group.workers.append(worker)
        group.placement = placement
        group.watcher = group.watcher or asyncio.create_task(self._watch(name))

    async def order(self, name: str, workers: int, message: bytes) -> None:
        for rank in range(workers):
            self._groups[name].orders[rank].put_nowait(message)

    async def next_order(self, name: str, rank: int) -> bytes:
        return await self._groups[name].orders[rank].get()

    async def reply(self, name: str, message: bytes | None) -> None:
        self._groups[name].replies.put_nowait(message)

    async def next_reply(self, name: str) -> bytes | None:
        """None means that the group is lost."""
        return await self._groups[name].replies.get()

    async def is_whole(self, name: str) -> bool:
        try:
            await asyncio.gather(*(w.__ray_ready__.remote() for w in self._groups[name].workers))
        except ray.exceptions.RayError:
            return False
        return True

    async def disband(self, name: str) -> None:
        """End the group's workers and free what they hold."""
        group = self._groups[name]
        group.replies.put_nowait(None)
        if group.placement is not None:
            remove_placement_group(group.placement)

    async def _watch(self, name: str) -> None:
        while await self.is_whole(name):
            await asyncio.sleep(WATCH_SECONDS)
        await self.disband(name)


@contextlib.contextmanager
def open_coordinator(context: object, deadline: float) -> Iterator[str]:
    """Yield its name. Tune keeps what it is given for ever, so it gets no reference to the data."""
    name = f"consweep-{uuid.uuid4().hex}"
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    actor_class: Any = ray.remote(Coordinator)
    actor = actor_class.options(name=name, num_cpus=0, label_selector=here).remote(
        [ray.put(context)], deadline
    )
    try:
        yield name
    finally:
        ray.kill(actor)


def connect(name: str) -> tuple[Any, Any]:
    """Return the coordinator and the TrialContext."""
    coordinator = ray.get_actor(name)
    references: list[ray.ObjectRef] = ray.get(coordinator.context.remote())
    return coordinator, ray.get(references[0])
