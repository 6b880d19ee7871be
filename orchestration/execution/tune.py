"""Runs trials on Ray Tune: on a private Ray that it starts, or on a cluster that it joins."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

import joblib
import numpy as np
import ray
import torch
from rich import filesize

from orchestration.answering.finished_trials import FinishedTrials
from orchestration.answering.stage import answer_on
from orchestration.cluster.actor_pool import ActorPool
from orchestration.cluster.allocation import Allocation
from orchestration.cluster.nodes import Cluster, NodesUnavailable
from orchestration.cluster.ray_internals import JOB_CONFIG_VARIABLE
from orchestration.cluster.remote_features import RemoteFeatureExecutor
from orchestration.cluster.session import is_joined, ray_session
from orchestration.environment import Interruptions
from orchestration.execution.executor import Executor
from orchestration.execution.ray_worker import TrialContext
from orchestration.execution.tune_loop import run_on_tune
from orchestration.inputs.condition_input import ConditionInput
from orchestration.inputs.sharing import publish_streamed, shared_bytes
from orchestration.progress import ProgressCallback
from orchestration.revisions.answer import Answer
from orchestration.search.scheduler import Scheduler
from orchestration.threads import users_threads, using_threads
from results.storage.manifest import Status
from results.storage.store import Store
from search_spaces.sweep import Sweep
from training.core.dataset import Dataset
from training.core.devices import gpu_trouble
from training.core.errors import InputError


class TuneExecutor(Executor):
    """A cluster is joined at once. A private Ray lives only for as long as the search."""

    def __init__(self, sweep: Sweep, callback: ProgressCallback, address: str | None) -> None:
        super().__init__(sweep, callback)
        self._address = address
        self._joined: tuple[Cluster, Allocation] | None = None
        self._pool: ActorPool | None = None
        """None on a single machine, where the driver does the pool's work itself."""
        self._references: dict[int, ray.ObjectRef] = {}

    def __enter__(self) -> "TuneExecutor":
        with ExitStack() as stack:
            # A Ray job's driver has one thread, unless the job asks otherwise. It builds the graph.
            job = os.environ.get(JOB_CONFIG_VARIABLE)
            if job and "OMP_NUM_THREADS" not in job:
                stack.enter_context(using_threads(joblib.cpu_count()))
            if is_joined(self._address):
                stack.enter_context(ray_session(self._address))
                cluster = Cluster.joined(self._callback.working)
                self._joined = (cluster, self._allocate(cluster))
                if cluster.has_other_nodes:
                    self._pool = ActorPool(*self._joined, self._sweep, self._callback.working)
                    self.features = RemoteFeatureExecutor(self._pool)
                    stack.callback(self._pool.release)
            self.enter_context(stack.pop_all())
        return self

    def check_store(self, store: Store) -> None:
        if self._joined and self._pool:
            cluster, _ = self._joined
            # A folder is likely to be the head's own, so it is worth calling up a node to find out.
            if store.is_local and cluster.capacity.addable:
                self._pool.check_reaches(store)
            self._pool.release()
            cluster.check_reaches(store)

    def run_trials(
        self,
        scheduler: Scheduler,
        inputs: list[ConditionInput],
        store: Store,
        check_lease: Callable[[], None],
    ) -> None:
        interruptions, wait_minutes = Interruptions(), self._sweep.file.budget.wait_minutes

        def tick() -> None:
            interruptions.check()
            check_lease()
            scheduler.tracker.pay(cluster.rent)
            scheduler.tracker.note()
            shortage = cluster.shortage(*scheduler.demand, wait_minutes)
            self._callback.searching(replace(scheduler.progress(), shortage=shortage))

        with ExitStack() as stack:
            stack.enter_context(interruptions.held_back())
            cluster, allocation = self._joined or self._start_private_ray(stack, inputs)
            stack.enter_context(interruptions.held_back())  # Ray has taken SIGTERM.
            self._warn_of_small_object_stores(cluster, inputs)
            context = TrialContext(
                store.location,
                self._shared(inputs, store),
                self._sweep.plugins,
                None if self._joined else users_threads(),
            )
            while scheduler.has_trials_to_start:
                self._callback.note(f"Trials run {allocation}")
                try:
                    with scheduler.running(allocation):
                        tick()
                        run_on_tune(scheduler, context, cluster, tick)
                    break
                except NodesUnavailable as error:
                    if not (room := cluster.room(allocation) // allocation.workers):
                        raise
                    # Going on with fewer trials at a time withdraws the demand for more nodes.
                    self._callback.note(f"Warning: {error}")
                    allocation = replace(allocation, concurrent=room)
            self._callback.searching(scheduler.progress())

    def run_ensemble(self, trials: FinishedTrials, inputs: list[ConditionInput]) -> Answer:
        if self._pool is None:
            return super().run_ensemble(trials, inputs)
        # The samples go by the reference that the trials had, so no node fetches them again.
        dataset = self._shared(inputs, trials.trial_log.store)[trials.condition.number]
        light = replace(trials.data.holding(Dataset(np.empty(0))), source=None)
        answer = self._pool.call(answer_on, dataset, replace(trials, data=light))
        assert self._joined is not None
        status = Status.read(store := trials.trial_log.store)
        status.gpu_seconds += self._joined[0].rent.take()
        status.write(store)
        return answer

    def _start_private_ray(
        self, stack: ExitStack, inputs: list[ConditionInput]
    ) -> tuple[Cluster, Allocation]:
        self._callback.working("Starting Ray")
        stack.enter_context(ray_session("local", shared_bytes(inputs)))
        stack.callback(self._references.clear)
        cluster = Cluster({})
        return cluster, self._allocate(cluster)

    def _allocate(self, cluster: Cluster) -> Allocation:
        wanted, repeats = self._sweep.file.resources, self._sweep.file.repeats
        counts_gpus_here = cluster.capacity.max_of("GPU") and not cluster.has_other_nodes
        if counts_gpus_here and wanted.gpus != 0 and not torch.cuda.is_available():
            trouble = f"Ray counts a GPU here that cannot be used; {gpu_trouble()}."
            if wanted.gpus:
                raise InputError(f"resources.gpus: {trouble} Run with --gpus 0.")
            self._callback.note(f"Warning: {trouble} The trials run on the CPU.")
            wanted = wanted.model_copy(update={"gpus": 0.0})
        trials = sum(max(cell.trials, repeats) for cell in self._sweep.conditions)
        return Allocation.of(wanted, cluster.capacity, trials)

    def _shared(self, inputs: list[ConditionInput], store: Store) -> list[ray.ObjectRef]:
        """Put each training set in the object store once, however many conditions use it."""
        datasets = [item.train.dataset for item in inputs]
        if self._pool and not self._references:
            publish_streamed(inputs, store, self._callback)
        for dataset in (each for each in datasets if id(each) not in self._references):
            self._references[id(dataset)] = ray.put(dataset)
        return [self._references[id(dataset)] for dataset in datasets]

    def _warn_of_small_object_stores(self, cluster: Cluster, inputs: list[ConditionInput]) -> None:
        if (size := shared_bytes(inputs)) > (smallest := cluster.smallest_object_store):
            self._callback.note(
                f"Warning: the prepared data takes {filesize.decimal(size)}, and a node's object "
                f"store has {filesize.decimal(smallest)}, so Ray keeps it on the disk, which is "
                "slower. Give `ray start` a larger --object-store-memory, or /dev/shm more room."
            )
