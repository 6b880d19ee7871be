"""Decides what each trial gets of the cluster, or says why it can never get what it asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from search_spaces.schema import Resources
from training.errors import InputError

MOST_DEFAULT_CPU_TRIALS = 8
"""Each costs memory, and the search learns nothing from trials that are still running."""

MOST_THREADS = 16

Node = Mapping[str, float]


@dataclass(frozen=True)
class Allocation:
    workers: int
    cpus: int
    gpus: float
    """Like `cpus`, per worker."""

    concurrent: int

    @classmethod
    def of(cls, wanted: Resources, nodes: Sequence[Node], trials: int) -> "Allocation":
        has_gpus = any(node.get("GPU") for node in nodes)
        gpus = float(has_gpus) if wanted.gpus is None else wanted.gpus
        room = _room(nodes, 1, gpus) // wanted.workers
        if room == 0:
            raise InputError(_never_met(wanted.workers, gpus, nodes))
        default = room if gpus else MOST_DEFAULT_CPU_TRIALS
        concurrent = min(wanted.concurrent or default, room, trials)
        fitting = (
            cpus
            for cpus in range(MOST_THREADS, 0, -1)
            if _room(nodes, cpus, gpus) >= concurrent * wanted.workers
        )
        return cls(wanted.workers, next(fitting), gpus, concurrent)

    @property
    def per_worker(self) -> dict[str, float]:
        return {"CPU": self.cpus, "GPU": self.gpus}

    def __str__(self) -> str:
        device = f"{self.gpus:g} GPU" if self.gpus else f"{self.cpus} CPU(s)"
        each = f"{self.workers} workers with {device} each" if self.workers > 1 else device
        return f"{self.concurrent} at a time, on {each}"


def _room(nodes: Sequence[Node], cpus: int, gpus: float) -> int:
    """How many workers fit. A fraction of a GPU cannot be spread over two cards."""
    total = 0
    for node in nodes:
        by_cpus = node.get("CPU", 0) // cpus
        total += int(min(by_cpus, node.get("GPU", 0) * int(1 / gpus + 1e-9)) if gpus else by_cpus)
    return total


def _never_met(workers: int, gpus: float, nodes: Sequence[Node]) -> str:
    has = {kind: sum(node.get(kind, 0) for node in nodes) for kind in ("CPU", "GPU")}
    each = f"1 CPU and {gpus:g} GPU" if gpus else "1 CPU"
    remedy = "--gpus 0" if gpus and not has["GPU"] else "fewer --workers"
    return (
        f"resources: a trial needs {workers} worker(s) with {each} each, but Ray has "
        f"{has['CPU']:g} CPU(s) and {has['GPU']:g} GPU(s). Run with {remedy}."
    )
