"""A sweep from start to end: data, trials, ensemble."""

import contextlib
import os
from collections import defaultdict
from dataclasses import dataclass

import ray
import torch

from orchestration.allocation import Allocation
from orchestration.answers import Answerer
from orchestration.environment import Interruptions, silenced
from orchestration.finished_trials import FinishedTrials
from orchestration.held_out import InMemory
from orchestration.identity import PRETRAINED, identity_of, short_hash
from orchestration.inputs import ConditionInput, InputLoader
from orchestration.ledger import Ledger
from orchestration.output import establish, leased, stored_manifest
from orchestration.planner import Planner
from orchestration.progress import Watcher
from orchestration.ray_session import ray_session
from orchestration.runner import Workplace
from orchestration.search import Search, seconds_allowed
from orchestration.tuning import run_on_tune, shared
from results import layout
from results.lease import Lease
from results.manifest import Status
from results.overview import condition_name, failure_reasons
from results.ranking import candidates
from results.store import Store
from search_spaces.sweep import Condition, Sweep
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
        # With a known OUT, a second driver is refused before any data is read.
        store = None if out is None else Store(out)
        stored = stored_manifest(store) if store else None
        lease = stack.enter_context(leased(store)) if store and stored else None
        # A sweep that began from scratch goes on so, even if a pretrained encoder is now at hand.
        may_pick = stored is None or PRETRAINED in stored.identity
        loader = InputLoader(sweep, given, watcher, may_pick_pretrained=may_pick)
        inputs = [loader.load(condition) for condition in sweep.conditions]
        identity = identity_of(sweep, inputs)
        store = store or Store(f"runs/{sweep.name}-{short_hash(identity)}")
        lease = lease or stack.enter_context(leased(store))
        ledger = Ledger(
            store, establish(store, sweep, inputs, identity), sweep.file.ensemble.members
        )
        run = _Run(sweep, inputs, ledger, lease, watcher)
        run.search(address)
        run.conclude(loader.device)
    return store


@dataclass(frozen=True)
class _Run:
    sweep: Sweep
    inputs: list[ConditionInput]
    ledger: Ledger
    lease: Lease
    watcher: Watcher

    def search(self, address: str | None) -> None:
        store, file = self.ledger.store, self.sweep.file
        self._record_skipped()
        earlier = (
            f", which has {len(self.ledger.rows)} finished trial(s)" if self.ledger.rows else ""
        )
        self.watcher.note(f"Writing to {store.location}{earlier}")
        planner = Planner(self.sweep, self.inputs, self.ledger)
        if not planner.trials_to_start(has_time=seconds_allowed(file.budget, self.ledger, 0) > 0):
            return
        self.watcher.working("Starting Ray")
        interruptions = Interruptions()
        with contextlib.ExitStack() as stack:
            stack.enter_context(interruptions.held_back())
            stack.enter_context(ray_session(address))
            stack.enter_context(interruptions.held_back())  # Ray has taken SIGTERM.
            nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            trials = len(self.inputs) * max(file.budget.trials, file.repeats)
            allocation = Allocation.of(file.resources, nodes, trials)
            self.watcher.note(f"Trials run {allocation}")
            datasets = shared([item.train.dataset for item in self.inputs])
            search = Search(planner, self.ledger, self.inputs, file.budget, allocation)
            search.note_time(always=True)

            def tick() -> None:
                interruptions.check()
                self.lease.check()
                search.note_time()
                self.watcher.searching(search.progress())

            try:
                workplace = Workplace(
                    store.location, datasets, allocation, search.deadline, self.sweep.plugins
                )
                run_on_tune(search, workplace, tick)
            finally:
                search.note_time(always=True)
            self.watcher.searching(search.progress())

    def conclude(self, device: torch.device) -> None:
        """Answer every condition that has a sound trial; raise SweepFailed if one has none."""
        self.watcher.working("Combining the best trials and fitting the model")
        tables, store = self.ledger.tables, self.ledger.store
        parts, failures = defaultdict(list), []
        for condition, data in zip(self.sweep.conditions, self.inputs, strict=True):
            if not candidates(self.ledger.rows_of(condition.number)):
                failures.append(self._why_unanswered(condition))
                continue
            trials = FinishedTrials(condition, data, self.ledger, device)
            for table, rows in Answerer(trials, self.sweep.file.ensemble.members).answer().items():
                parts[table].append(rows)
        self.lease.check()
        for table, answers in parts.items():
            tables.replace(table, answers)
        tables.merge("trials")
        tables.merge("epochs")
        for folder in (layout.RUNNING, layout.CHECKPOINTS):
            if store.exists(folder):
                store.delete_folder(folder)
        seconds = Status.read(store).seconds
        Status(state="failed" if failures else "finished", seconds=seconds).write(store)
        if failures:
            raise SweepFailed(
                "\n".join([*failures, f"The trials are recorded in {store.location}."])
            )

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
