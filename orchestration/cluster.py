"""The Ray cluster as the driver sees it: what it can offer, what it has, and what it has lost."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import ray
from ray.autoscaler.v2.sdk import get_cluster_status
from ray.core.generated.common_pb2 import NodeDeathInfo  # type: ignore[attr-defined]
from ruamel.yaml import YAML

from orchestration.capacity import Capacity
from results.lease import Holder
from results.store import OutputError, Store

HEAD = "node:__internal_head__"
AUTOSCALER_CONFIG = "~/ray_bootstrap_config.yaml"
LOOK_SECONDS = 1.0
JOINING_SECONDS = 300.0
RECENT_SECONDS = 300.0


class Cluster:
    def __init__(self, config: Mapping[str, Any]) -> None:
        self._config = config
        self._nodes: list[dict[str, Any]] = []
        self._looked = -LOOK_SECONDS
        self._known_dead: set[str] | None = None
        self.losses: list[float] = []
        """When nodes were seen to have gone, other than for being idle."""
        self.look()

    @classmethod
    def joined(cls, waiting: Callable[[str], None]) -> "Cluster":
        """One that was there before the driver, and may have an autoscaler."""
        on_head = ray.remote(num_cpus=0, resources={HEAD: 0.001})(_autoscaler_config)
        cluster = cls(ray.get(on_head.remote()))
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
            if not node["Alive"] and node["DeathReason"] != NodeDeathInfo.AUTOSCALER_DRAIN_IDLE
        }
        if self._known_dead is not None and dead - self._known_dead:
            self.losses.append(self._looked)
        self._known_dead = dead

    @property
    def capacity(self) -> Capacity:
        (head,) = (node["Resources"] for node in self._nodes if HEAD in node["Resources"])
        return Capacity.of(self._config, head, [node["Resources"] for node in self._workers])

    @property
    def has_other_nodes(self) -> bool:
        return bool(self._workers or self.capacity.addable)

    @property
    def _workers(self) -> list[dict[str, Any]]:
        return [node for node in self._nodes if HEAD not in node["Resources"]]

    def shortage(self, workers: int, cpus: int, gpus: float) -> str | None:
        """Say what is waited for, if the live nodes cannot hold so many workers."""
        room = Capacity([node["Resources"] for node in self._nodes]).room(cpus, gpus)
        if room >= workers:
            return None
        each = f"{gpus:g} GPU and {cpus} CPU(s)" if gpus else f"{cpus} CPU(s)"
        needed = f"{workers - room} more worker(s) with {each} each"
        return "; ".join([f"Waiting for nodes: {needed}", *_autoscaler_news()])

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


def _autoscaler_news() -> list[str]:
    status = get_cluster_status(ray.get_runtime_context().gcs_address)
    starting = Counter(node.ray_node_type_name for node in status.pending_nodes)
    for launch in status.pending_launches:
        starting[launch.ray_node_type_name] += launch.count
    refusals = {
        launch.ray_node_type_name: launch.details
        for launch in status.failed_launches
        if time.time() - (launch.failed_ts_s or 0) < RECENT_SECONDS
    }
    return [
        *(f"{count} {kind} starting" for kind, count in sorted(starting.items())),
        *(f"{kind} could not be launched: {why}" for kind, why in sorted(refusals.items())),
    ]
