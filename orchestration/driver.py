"""A sweep from start to end: data, trials, ensemble."""

import contextlib
import os
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import ray
import torch

from orchestration.allocation import Allocation
from orchestration.answers import Answerer
from orchestration.cluster import Cluster, NodesUnavailable
from orchestration.environment import Interruptions, silenced
from orchestration.finished_trials import FinishedTrials
from orchestration.held_out import InMemory
from orchestration.identity import PRETRAINED, identity_of, short_hash
from orchestration.inputs import ConditionInput, InputLoader
from orchestration.ledger import Ledger
from orchestration.meter import Meter
from orchestration.output import establish, leased
from orchestration.pictures import with_thumbnails
from orchestration.planner import Planner
from orchestration.progress import Watcher
from orchestration.ray_session import is_joined
from orchestration.remote_workforce import RemoteWorkforce
from orchestration.runner import Workplace
from orchestration.search import Search
from orchestration.sharing import publish_streamed, shared, shared_bytes
from orchestration.site import Site
from orchestration.threads import use_all_cores_in_a_job
from orchestration.tuning import run_on_tune
from results import layout
from results.lease import Lease
from results.manifest import Manifest, Status, stored_manifest
from results.overview import condition_name, failure_reasons
from results.report import report_page
from results.store import Store
from search_spaces.sweep import Condition, Sweep
from training.data.dataset import Dataset
from training.errors import SweepFailed


def run_sweep(
    sweep: Sweep,
    given: InMemory,
    out: str | os.PathLike[str] | None,
    address: str | None,
    watcher: Watcher,
) -> Store:
    """Run a sweep, or what is left of it, and return where it is."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(silenced("optuna"))
        use_all_cores_in_a_job()
        # With a known OUT, a second driver is refused before any data is read.
        store = None if out is None else Store(out)
        stored = stored_manifest(store) if store else None
        lease = stack.enter_context(leased(store)) if store and stored else None
        joined = None
        if is_joined(address):
            joined = stack.enter_context(Site.joined(sweep, address, watcher))
        helper = joined.helper if joined else None
        loader = InputLoader(
            sweep,
            given,
            watcher,
            # One that began from scratch goes on so, even if a pretrained encoder is now at hand.
            may_pick_pretrained=stored is None or PRETRAINED in stored.identity,
            workforce=RemoteWorkforce(helper) if helper else None,
        )
        try:
            inputs = [loader.load(condition) for condition in sweep.conditions]
        except torch.OutOfMemoryError as error:
            raise SweepFailed(
                f"The GPU has too little free memory for the pretrained encoder: {error} Free it, "
                "choose a smaller encoder, or run with --gpus 0."
            ) from error
        identity = identity_of(sweep, inputs)
        store = store or Store(f"runs/{sweep.name}-{short_hash(identity)}")
        lease = lease or stack.enter_context(leased(store))
        if joined:
            joined.check_shares(store)
        inputs = _with_stored_clusters(inputs, stored_manifest(store))
        manifest = establish(store, sweep, inputs, identity, watcher.note)
        _warn_of_another_graph(inputs, manifest, watcher)
        ledger = Ledger(store, manifest, sweep.file.ensemble.members)
        run = _Run(sweep, inputs, ledger, lease, watcher, joined)
        run.search()
        run.conclude(loader.device)
    return store


def _with_stored_clusters(
    inputs: list[ConditionInput], stored: Manifest | None
) -> list[ConditionInput]:
    """On another machine, rounding could tip a close choice from a range the other way."""
    if stored is None or len(stored.conditions) != len(inputs):
        return inputs
    pairs = zip(inputs, stored.conditions, strict=True)
    return [replace(item, clusters=info.clusters) for item, info in pairs]


def _warn_of_another_graph(
    inputs: list[ConditionInput], manifest: Manifest, watcher: Watcher
) -> None:
    pairs = zip(inputs, manifest.conditions, strict=True)
    if any(item.has_approximate_graph and not info.approximate_graph for item, info in pairs):
        watcher.note(
            "Warning: the stored trials were scored on an exact neighbour graph, and new ones get "
            "an approximate one. To compare like with like, choose another --out."
        )


@dataclass(frozen=True)
class _Run:
    sweep: Sweep
    inputs: list[ConditionInput]
    ledger: Ledger
    lease: Lease
    watcher: Watcher
    joined: Site | None
    """None if the run starts a Ray of its own, which it does only for as long as it searches."""

    @cached_property
    def _datasets(self) -> list[ray.ObjectRef]:
        if self.joined:
            self.joined.warn_of_small_stores(shared_bytes(self.inputs), self.watcher)
        if self.joined and self.joined.helper:
            publish_streamed(self.inputs, self.ledger.store, self.watcher)
        return shared(self.inputs)

    def search(self) -> None:
        store, budget = self.ledger.store, self.sweep.file.budget
        self._record_skipped()
        self._record_evidence()
        earlier = (
            f", which has {len(self.ledger.rows)} finished trial(s)" if self.ledger.rows else ""
        )
        self.watcher.note(f"Writing to {store.location}{earlier}")
        planner = Planner(self.sweep, self.inputs, self.ledger)
        # The time spent is not known exactly until the trials at a time are.
        meter = Meter(budget, self.ledger, concurrent=max(1, len(self.ledger.rows)))
        if not planner.trials_to_start(has_time=meter.seconds_left() > 0):
            return None
        interruptions = Interruptions()
        with contextlib.ExitStack() as stack:
            stack.enter_context(interruptions.held_back())
            site = self.joined or stack.enter_context(
                Site.private(self.sweep, shared_bytes(self.inputs), self.watcher)
            )
            stack.enter_context(interruptions.held_back())  # Ray has taken SIGTERM.
            allocation = site.allocation
            while True:
                try:
                    return self._run_trials(planner, site.cluster, allocation, interruptions)
                except NodesUnavailable as error:
                    room = site.cluster.room(allocation) // allocation.workers
                    if not room:
                        raise
                    self.watcher.note(f"Warning: {error}")
                # Starting again with fewer trials withdraws the demand for more nodes.
                allocation = replace(allocation, concurrent=room)
                planner = Planner(self.sweep, self.inputs, self.ledger)

    def _run_trials(
        self,
        planner: Planner,
        cluster: Cluster,
        allocation: Allocation,
        interruptions: Interruptions,
    ) -> None:
        budget = self.sweep.file.budget
        self.watcher.note(f"Trials run {allocation}")
        search = Search(planner, self.ledger, self.inputs, budget, allocation)
        search.meter.note(always=True)

        def tick() -> None:
            interruptions.check()
            self.lease.check()
            search.meter.charge(cluster.launches.take_wasted_gpu_seconds())
            search.meter.note()
            shortage = cluster.shortage(*search.demand, budget.wait_minutes)
            self.watcher.searching(replace(search.progress(), shortage=shortage))

        try:
            workplace = Workplace(self.ledger.store.location, self._datasets, self.sweep.plugins)
            tick()
            run_on_tune(search, workplace, cluster, tick)
        finally:
            search.meter.note(always=True)
        self.watcher.searching(search.progress())

    def conclude(self, device: torch.device) -> None:
        """Answer every condition that has a sound trial; raise SweepFailed if one has none."""
        tables, store = self.ledger.tables, self.ledger.store
        parts, failures = defaultdict(list), []
        conditions, task = self.sweep.conditions, "Combining the best trials and fitting the model"
        for condition in conditions:
            counts = (condition.number, len(conditions)) if conditions[1:] else ()
            self.watcher.working(task, *counts)
            if not self.ledger.winner(condition.number):
                failures.append(self._why_unanswered(condition))
                continue
            answer, data = self._answer(condition, device), self.inputs[condition.number]
            answer["samples"] = with_thumbnails(answer["samples"], data, self.watcher)
            for table, rows in answer.items():
                parts[table].append(rows)
        self.lease.check()
        for table, answers in parts.items():
            tables.replace(table, answers)
        tables.merge("trials")
        tables.merge("epochs")
        for folder in (layout.RUNNING, layout.CHECKPOINTS, layout.STREAMED):
            store.delete_own_files(folder)
        state = "failed" if failures else "finished"
        Status.read(store).model_copy(update={"state": state}).write(store)
        self.watcher.working("Writing the report")
        store.write(layout.REPORT, report_page(store).encode())
        if failures:
            where = f"The trials are recorded in {store.location}; {layout.REPORT} there has more."
            raise SweepFailed("\n".join([*failures, where]))

    def _answer(self, condition: Condition, device: torch.device) -> dict[str, pa.Table]:
        data, members = self.inputs[condition.number], self.sweep.file.ensemble.members
        if not (self.joined and self.joined.helper):
            trials = FinishedTrials(condition, data, self.ledger, device)
            return _answer_on(device, data.train.dataset, trials, members)
        # The samples go by the reference that the trials had, so no node fetches them again.
        dataset = self._datasets[condition.number]
        light = replace(data.holding(Dataset(np.empty(0))), image_source=None)
        rest = FinishedTrials(condition, light, self.ledger, device)
        return self.joined.helper.call(_answer_on, dataset, rest, members)

    def _record_skipped(self) -> None:
        tables = self.ledger.tables
        parts = [
            tables.from_columns(
                "skipped", split.skipped, {**self.ledger.shared_columns(number), "split": name}
            )
            for number, item in enumerate(self.inputs)
            for name, split in {"train": item.train, **item.held_out}.items()
        ]
        tables.replace("skipped", parts)

    def _record_evidence(self) -> None:
        rows = [
            {**self.ledger.shared_columns(n), **asdict(e), "chosen": e.clusters == item.clusters}
            for n, item in enumerate(self.inputs)
            for e in item.evidence
        ]
        self.ledger.tables.replace("evidence", [self.ledger.tables.from_rows("evidence", rows)])

    def _why_unanswered(self, condition: Condition) -> str:
        rows = self.ledger.rows_of(condition.number)
        reasons = failure_reasons(rows)
        collapsed = sum(bool(row["collapsed"]) for row in rows)
        if collapsed and condition.judging.classifies:
            reasons.append(f"{collapsed} gave all samples one class; try another learning_rate")
        elif collapsed:
            reasons.append(
                f"{collapsed} collapsed into too few clusters; try a lower learning_rate, a lower "
                "epsilon or fewer clusters"
            )
        name = condition_name(condition.number, condition.grid)
        return "\n  ".join([f"No trial of {name} gave a usable answer. Of {len(rows)}:", *reasons])


def _answer_on(
    device: torch.device, dataset: Dataset, rest: FinishedTrials, members: int
) -> dict[str, pa.Table]:
    """Trials may have fitted on the card in half precision, where this stage does not."""
    trials = replace(rest, data=rest.data.holding(dataset))
    if device.type != "cpu":
        with contextlib.suppress(torch.OutOfMemoryError):
            return Answerer(replace(trials, device=device), members).answer()
    return Answerer(replace(trials, device=torch.device("cpu")), members).answer()
