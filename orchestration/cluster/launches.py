"""Follows the autoscaler's launches: which nodes are starting, and which never joined."""

import re
import time
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

LINES_SHOWN = 8
_NO_SPOT_CAPACITY = re.compile(
    "InsufficientInstanceCapacity|MaxSpotInstanceCountExceeded|SpotMaxPriceTooLow"
    "|UnfulfillableCapacity|ZONE_RESOURCE_POOL_EXHAUSTED|enough resources available"
)
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_RAYS_LINE = re.compile(r"\d{4}-\d\d-\d\d [\d:,]+\t.*")
_FAILED_STEP = re.compile(r".*commands failed \[LogTimer.*")


class Launches:
    """Ray reports no failed set-up. It shows as a starting node that goes without joining."""

    def __init__(self, gpus_by_type: Mapping[str, float], read_log: Callable[[str], str]) -> None:
        self._gpus_by_type = gpus_by_type
        self._read_log = read_log
        self._starting: dict[str, str] = {}
        """Each starting node's type."""
        self._requested: Counter[str] = Counter()
        self._joined: set[str] | None = None
        self._newly_joined: Counter[str] = Counter()
        """By node type. A starting node has another id than the node that it becomes."""
        self._refused: set[str] = set()
        self._began = time.time()
        self._granted_at: dict[str, float] = {}
        """By node type. An earlier refusal no longer holds."""
        self._refusal_causes: dict[str, str] = {}
        self.failures: list[str] = []
        """The types of the nodes whose set-up has failed since one last joined."""

    def update(self, status: Any) -> None:
        nodes = [*status.active_nodes, *status.idle_nodes, *status.failed_nodes]
        joined = {str(node.node_id): node.ray_node_type_name for node in nodes}
        if self._joined is not None:
            self._newly_joined.update(joined[node] for node in joined.keys() - self._joined)
        self._joined = {*joined, *(self._joined or ())}
        starting = {str(node.instance_id): node.ray_node_type_name for node in status.pending_nodes}
        for gone in self._starting.keys() - starting.keys():
            self._note_end(self._starting.pop(gone))
        for new in starting.keys() - self._starting.keys():
            self._starting[new] = starting[new]
            self._granted_at[starting[new]] = time.time()
        self._requested = Counter()
        for launch in status.pending_launches:
            self._requested[launch.ray_node_type_name] += launch.count
        self._refused = {
            launch.ray_node_type_name
            for launch in status.failed_launches
            if (launch.failed_ts_s or 0)
            > self._granted_at.get(launch.ray_node_type_name, self._began)
        }

    @property
    def starting_gpus(self) -> float:
        return sum(self._gpus_by_type.get(kind, 0) for kind in self._starting.values())

    def news(self) -> list[str]:
        counts = Counter(self._starting.values()) + self._requested
        failed = Counter(self.failures)
        return [
            *(
                f"{n} {kind} starting"
                for kind, n in sorted(counts.items())
                if kind not in self._refused
            ),
            *(f"{n} {kind} failed to set up" for kind, n in sorted(failed.items())),
            *map(self._why_refused, sorted(self._refused)),
        ]

    def set_up_error(self) -> str:
        """What the latest command that failed on a node printed, or else Ray's own complaint."""
        log = _COLOURS.sub("", self._read_log("monitor.out"))
        *failed, _ = _FAILED_STEP.split(log)
        # Between Ray's own lines stands what the commands printed. Nodes take turns in it, so
        # one failure may follow another with nothing between them.
        printed = [text for part in failed for text in _RAYS_LINE.split(part) if text.strip()]
        said = printed[-1:] or re.findall(r"Error message: (.+)", log)[-1:] or ["nothing"]
        lines = [line.strip() for line in said[0].splitlines() if line.strip()][-LINES_SHOWN:]
        where = "The rest is in /tmp/ray/session_latest/logs/monitor.out on the head."
        return "\n  ".join(["The last one said:", *lines]) + f"\n{where}"

    def _note_end(self, node_type: str) -> None:
        if self._newly_joined[node_type]:
            self._newly_joined[node_type] -= 1
            self.failures.clear()
        else:
            self.failures.append(node_type)

    def _why_refused(self, node_type: str) -> str:
        if node_type not in self._refusal_causes:
            # The status names the failed request, and only the log has the provider's answer.
            pattern = rf"Failed to launch \d+ nodes of type {re.escape(node_type)}: (.+)"
            causes = re.findall(pattern, self._read_log("monitor.log"))
            self._refusal_causes[node_type] = (
                causes[-1].strip().rstrip(".") if causes else "no cause given"
            )
        cause = self._refusal_causes[node_type]
        if _NO_SPOT_CAPACITY.search(cause):
            return (
                f"there is no spot capacity or quota for {node_type} ({cause}). For on-demand "
                "machines, change the cluster file's line that is marked so, and `ray up` again"
            )
        return f"{node_type} could not be launched: {cause}"
