"""Where a sweep runs: the cluster, and what each trial gets of it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from orchestration.allocation import Allocation
from orchestration.cluster import Cluster
from orchestration.helper import Helper
from orchestration.progress import Watcher
from orchestration.ray_session import ray_session
from results.store import Store
from search_spaces.sweep import Sweep


@dataclass(frozen=True)
class Site:
    cluster: Cluster
    allocation: Allocation
    helper: Helper | None = None
    """None on a single machine, where the driver does that work itself."""

    @classmethod
    @contextlib.contextmanager
    def private(cls, sweep: Sweep, watcher: Watcher) -> Iterator["Site"]:
        watcher.working("Starting Ray")
        with ray_session("local"):
            cluster = Cluster({})
            yield cls(cluster, _allocation(sweep, cluster))

    @classmethod
    @contextlib.contextmanager
    def joined(cls, sweep: Sweep, address: str | None, watcher: Watcher) -> Iterator["Site"]:
        with ray_session(address):
            cluster = Cluster.joined(watcher.working)
            allocation = _allocation(sweep, cluster)
            helper = Helper(cluster, allocation, sweep.plugins, watcher.working)
            try:
                yield cls(cluster, allocation, helper if cluster.has_other_nodes else None)
            finally:
                helper.release()

    def check_shares(self, store: Store) -> None:
        """Refuse a store that workers cannot use. This ends what the helper does before trials."""
        if self.helper is None:
            return
        # A folder is likely to be the head's own, so it is worth waiting for one node to find out.
        if store.is_local and self.cluster.capacity.addable:
            self.helper.check_reaches(store)
        self.helper.release()
        self.cluster.check_reaches(store)

    def shortage(self, trials: int) -> str | None:
        each = self.allocation
        return self.cluster.shortage(trials * each.workers, each.cpus, each.gpus)


def _allocation(sweep: Sweep, cluster: Cluster) -> Allocation:
    trials = sum(max(cell.trials, sweep.file.repeats) for cell in sweep.conditions)
    return Allocation.of(sweep.file.resources, cluster.capacity, trials)
