"""Where a sweep runs: the cluster, and what each trial gets of it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from rich import filesize

from orchestration.allocation import Allocation
from orchestration.cluster import Cluster
from orchestration.helper import Helper
from orchestration.progress import Watcher
from orchestration.ray_session import ray_session
from results.store import Store
from search_spaces.sweep import Sweep
from training.devices import gpu_trouble
from training.errors import InputError


@dataclass(frozen=True)
class Site:
    cluster: Cluster
    allocation: Allocation
    helper: Helper | None = None
    """None on a single machine, where the driver does that work itself."""

    @classmethod
    @contextlib.contextmanager
    def private(cls, sweep: Sweep, data_bytes: int, watcher: Watcher) -> Iterator["Site"]:
        watcher.working("Starting Ray")
        with ray_session("local", data_bytes):
            cluster = Cluster({})
            yield cls(cluster, _allocation(sweep, cluster, watcher))

    @classmethod
    @contextlib.contextmanager
    def joined(cls, sweep: Sweep, address: str | None, watcher: Watcher) -> Iterator["Site"]:
        with ray_session(address):
            cluster = Cluster.joined(watcher.working)
            allocation = _allocation(sweep, cluster, watcher)
            wait_minutes = sweep.file.budget.wait_minutes
            helper = Helper(cluster, allocation, sweep.plugins, wait_minutes, watcher.working)
            try:
                yield cls(cluster, allocation, helper if cluster.has_other_nodes else None)
            finally:
                helper.release()

    def warn_of_small_stores(self, data_bytes: int, watcher: Watcher) -> None:
        if data_bytes > (smallest := self.cluster.smallest_object_store):
            watcher.note(
                f"Warning: the prepared data takes {filesize.decimal(data_bytes)}, and a node's "
                f"object store has {filesize.decimal(smallest)}, so Ray keeps it on the disk, "
                "which is slower. Give `ray start` a larger --object-store-memory."
            )

    def check_shares(self, store: Store) -> None:
        """Refuse a store that workers cannot use. This ends what the helper does before trials."""
        if self.helper is None:
            return
        # A folder is likely to be the head's own, so it is worth waiting for one node to find out.
        if store.is_local and self.cluster.capacity.addable:
            self.helper.check_reaches(store)
        self.helper.release()
        self.cluster.check_reaches(store)


def _allocation(sweep: Sweep, cluster: Cluster, watcher: Watcher) -> Allocation:
    trials = sum(max(cell.trials, sweep.file.repeats) for cell in sweep.conditions)
    wanted = sweep.file.resources
    counts_gpus_here = cluster.capacity.most_of("GPU") and not cluster.has_other_nodes
    if counts_gpus_here and wanted.gpus != 0 and not torch.cuda.is_available():
        trouble = f"Ray counts a GPU here that cannot be used; {gpu_trouble()}."
        if wanted.gpus:
            raise InputError(f"resources.gpus: {trouble} Run with --gpus 0.")
        watcher.note(f"Warning: {trouble} The trials run on the CPU.")
        wanted = wanted.model_copy(update={"gpus": 0.0})
    return Allocation.of(wanted, cluster.capacity, trials)
