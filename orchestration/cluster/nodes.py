"""The Ray cluster as the driver sees it: what it can offer, what it has, and what it has lost."""

import contextlib
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ruamel.yaml import YAML

from orchestration.cluster import ray_internals
from orchestration.cluster.allocation import Allocation
from orchestration.cluster.capacity import Capacity
from orchestration.cluster.launches import Launches
from orchestration.cluster.ray_internals import HEAD
from orchestration.cluster.rent import Rent
from results.storage.lease import Holder
from results.storage.store import OutputError, Store
from training.core.errors import SweepFailed

AUTOSCALER_CONFIG = "~/ray_bootstrap_config.yaml"
LOOK_SECONDS = 1.0
JOINING_SECONDS = 300.0
MAX_FAILED_LAUNCHES = 3
LOG_BYTES = 2**18


class NodesUnavailable(SweepFailed):
    """The nodes that were asked for fail to start, or do not come."""


class Cluster:
    """Polls Ray for its nodes, and decides when waiting for more is no use."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self._config = config
        self._nodes: list[dict[str, Any]] = []
        self._looked = -LOOK_SECONDS
        self._known_dead: set[str] | None = None
        self.losses: list[float] = []
        """When nodes were seen to have gone, other than for being idle."""
        kinds = config.get("available_node_types", {})
        gpus = {name: kind.get("resources", {}).get("GPU", 0) for name, kind in kinds.items()}
        self.launches = Launches(gpus, partial(_on_head, _end_of_log))
        self._had_room_at = time.monotonic()
        self.rent = Rent(60 * config.get("idle_timeout_minutes", 0))
        self.look()

    @classmethod
    def joined(cls, waiting: Callable[[str], None]) -> "Cluster":
        """One that was there before the driver, and may have an autoscaler."""
        cluster = cls(_on_head(_autoscaler_config))
        cluster._wait_for_listed_machines(waiting)
        return cluster

    def look(self) -> None:
        if time.monotonic() - self._looked < LOOK_SECONDS:
            return
        self._looked, nodes = time.monotonic(), ray.nodes()
        self._nodes = [node for node in nodes if node["Alive"]]
        dead = {
            node["NodeID"]
            for node in nodes
            if not node["Alive"] and not ray_internals.was_idle(node)
        }
        if self._known_dead is not None and dead - self._known_dead:
            self.losses.append(self._looked)
        self._known_dead = dead
        if self.capacity.addable:
            self.launches.update(ray_internals.autoscaler_status())
            live = sum(node["Resources"].get("GPU", 0) for node in self._nodes)
            self.rent.note(live + self.launches.starting_gpus)

    @property
    def capacity(self) -> Capacity:
        (head,) = (node["Resources"] for node in self._nodes if HEAD in node["Resources"])
        return Capacity.of(self._config, head, [node["Resources"] for node in self._workers])

    @property
    def has_other_nodes(self) -> bool:
        return bool(self._workers or self.capacity.addable)

    @property
    def smallest_object_store(self) -> int:
        return int(min(node["Resources"].get("object_store_memory", 0) for node in self._nodes))

    @property
    def _workers(self) -> list[dict[str, Any]]:
        return [node for node in self._nodes if HEAD not in node["Resources"]]

    def room(self, allocation: Allocation) -> int:
        """How many such workers the live nodes can hold."""
        live = Capacity([node["Resources"] for node in self._nodes])
        return live.room(allocation.cpus, allocation.gpus)

    def shortage(self, allocation: Allocation, trials: int, wait_minutes: float) -> str | None:
        """Say what is waited for, if the live nodes cannot hold so many trials.

        Raises NodesUnavailable once it is no use waiting.
        """
        room, workers = self.room(allocation), trials * allocation.workers
        if room >= min(workers, allocation.workers):
            self._had_room_at = time.monotonic()
        if room >= workers:
            return None
        cpus, gpus = allocation.cpus, allocation.gpus
        each = f"{gpus:g} GPU and {cpus} CPU(s)" if gpus else f"{cpus} CPU(s)"
        needed = f"{workers - room} more worker(s) with {each} each"
        news = "; ".join([f"Waiting for nodes: {needed}", *self.launches.news()])
        if (failed := len(self.launches.failures)) >= MAX_FAILED_LAUNCHES:
            self.launches.failures.clear()
            raise NodesUnavailable(
                f"{failed} nodes in a row were launched and never joined, so no more are asked "
                f"for. {self.launches.set_up_error()}"
            )
        if time.monotonic() - self._had_room_at > 60 * wait_minutes:
            error = f"\n{self.launches.set_up_error()}" if self.launches.failures else ""
            raise NodesUnavailable(
                f"No node came in {wait_minutes:g} minutes (budget.wait_minutes), so no more are "
                f"asked for. {news}.{error}"
            )
        return news

    def restart_wait(self) -> None:
        """Call it when work is about to be asked for. Until then, nothing was waited for."""
        self._had_room_at = time.monotonic()

    def check_reaches(self, store: Store) -> None:
        """Refuse a store that some live node does not share. The caller holds its lease."""
        self.look()
        probe = ray.remote(num_cpus=0, max_retries=0)(trouble_reaching)
        for node in self._nodes:
            on_node = probe.options(label_selector={"ray.io/node-id": node["NodeID"]})
            answer = on_node.remote(store.location)
            # A node that has just gone would never answer.
            while not ray.wait([answer], timeout=LOOK_SECONDS)[0] and self._is_alive(node):
                self.look()
            try:
                trouble = ray.get(answer, timeout=0)
            except ray.exceptions.RayError:
                continue
            if trouble:
                raise unreachable(store, node["NodeManagerAddress"], trouble)

    def _is_alive(self, node: dict[str, Any]) -> bool:
        return any(alive["NodeID"] == node["NodeID"] for alive in self._nodes)

    def _wait_for_listed_machines(self, waiting: Callable[[str], None]) -> None:
        """What machines reached by SSH have is known only once they have joined."""
        kinds = self._config.get("available_node_types", {}).values()
        promised = 0 if self.capacity.addable else sum(k.get("min_workers", 0) for k in kinds)
        give_up_at = time.monotonic() + JOINING_SECONDS
        while len(self._workers) < promised and time.monotonic() < give_up_at:
            waiting(f"Waiting for nodes: {len(self._workers)} of {promised} workers have joined")
            time.sleep(LOOK_SECONDS)
            self.look()


def trouble_reaching(location: str) -> str | None:
    """Why this node cannot use a store whose lease a driver holds."""
    try:
        return None if Holder.read(Store(location)) else "it does not see the driver's files there"
    except (OSError, OutputError) as error:
        return str(error)


def unreachable(store: Store, node: str, trouble: str) -> OutputError:
    remedy = "Check the workers' access to the bucket."
    if store.is_local:
        remedy = "Give --out s3://… or gs://…, or a folder that every node has mounted."
    return OutputError(f"{node} cannot use {store.location}: {trouble}. {remedy}")


def _autoscaler_config() -> dict[str, Any]:
    """`ray up` leaves it on the head, with the resources of each instance type filled in."""
    file = Path(AUTOSCALER_CONFIG).expanduser()
    return (YAML(typ="safe").load(file) if file.is_file() else None) or {}


def _on_head(function: Callable[..., Any], *arguments: Any) -> Any:
    return ray.get(ray.remote(num_cpus=0, resources={HEAD: 0.001})(function).remote(*arguments))


def _end_of_log(name: str) -> str:
    file = ray_internals.log_folder() / name
    with contextlib.suppress(OSError), file.open("rb") as log:
        log.seek(max(0, file.stat().st_size - LOG_BYTES))
        return log.read().decode(errors="replace")
    return ""
