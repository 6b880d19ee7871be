"""Decides what each trial gets of the cluster, or says why it can never get what it asks for."""

from dataclasses import dataclass, replace

from orchestration.cluster.capacity import Capacity
from search_spaces.schema import Resources
from training.core.errors import InputError

MAX_DEFAULT_CPU_TRIALS = 8
"""Each costs memory, and the search learns nothing from trials that are still running."""

MAX_THREADS = 16


@dataclass(frozen=True)
class Allocation:
    """The workers, CPUs and GPUs of one trial, and how many trials run at once."""

    workers: int
    cpus: int
    gpus: float
    """Like `cpus`, per worker."""

    concurrent: int

    @classmethod
    def of(cls, wanted: Resources, capacity: Capacity, trials: int) -> "Allocation":
        gpus = float(capacity.max_of("GPU") > 0) if wanted.gpus is None else wanted.gpus
        room = capacity.room(1, gpus) // wanted.workers
        if room == 0:
            raise InputError(_never_met(wanted.workers, gpus, capacity))
        default = room if gpus or capacity.addable else MAX_DEFAULT_CPU_TRIALS
        concurrent = min(wanted.concurrent or default, room, trials)

        def are_spare(cpus: int) -> bool:
            if capacity.addable:  # Asking for more would call up more nodes, or dearer ones.
                return capacity.fills_every_kind(cpus, gpus)
            return capacity.room(cpus, gpus) >= concurrent * wanted.workers

        cpus = max(filter(are_spare, range(1, MAX_THREADS + 1)))
        return cls(wanted.workers, cpus, gpus, concurrent)

    def without_gpus(self) -> "Allocation":
        """For a trial that would run on the CPU anyway."""
        return replace(self, workers=1, gpus=0.0) if self.gpus else self

    @property
    def gpus_per_trial(self) -> float:
        return self.workers * self.gpus

    @property
    def per_worker(self) -> dict[str, float]:
        return {"CPU": self.cpus, "GPU": self.gpus}

    def __str__(self) -> str:
        device = f"{self.gpus:g} GPU" if self.gpus else f"{self.cpus} CPU(s)"
        each = f"{self.workers} workers with {device} each" if self.workers > 1 else device
        return f"{self.concurrent} at a time, on {each}"


def _never_met(workers: int, gpus: float, capacity: Capacity) -> str:
    each = f"1 CPU and {gpus:g} GPU" if gpus else "1 CPU"
    has = "the cluster can grow to" if capacity.addable else "there are only"
    remedy = "--gpus 0" if gpus and not capacity.max_of("GPU") else "fewer --workers"
    return (
        f"resources: a trial needs {workers} worker(s) with {each} each, but {has} "
        f"{capacity.max_of('CPU')} CPU(s) and {capacity.max_of('GPU')} GPU(s). Run with {remedy}."
    )
