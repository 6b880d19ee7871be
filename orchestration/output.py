"""A sweep's folder or bucket: finding it, holding it, and describing the sweep in it."""

import contextlib
import os
from collections.abc import Callable, Sequence
from glob import escape
from pathlib import Path

from orchestration.describing import manifest_of, record_inputs, source_of
from orchestration.earlier import HINTS_FILE, stored_hints, stored_schema
from orchestration.inputs.condition_input import ConditionInput
from orchestration.inputs.growth import allowed_changes
from orchestration.inputs.identity import identity_of, short_hash
from orchestration.inputs.loader import Known, with_graphs
from orchestration.progress import ProgressCallback
from orchestration.resuming import (
    as_stored,
    dated,
    describing_stored_answer,
    has_ended,
    keep_first_runs_choices,
    stored_evidence,
    with_stored_hints,
)
from orchestration.revisions.new_hints import differ
from orchestration.search.repair import delete_empty_files, renumber_rows, reopen_damaged_trials
from orchestration.search.rescoring import rescore_trials
from orchestration.search.trial_log import TrialLog
from results.storage import layout
from results.storage.lease import Lease
from results.storage.manifest import (
    Manifest,
    Status,
    stored_manifest,
)
from results.storage.store import OutputError, Store
from results.tables.parquet import MERGED, Tables
from results.tables.schemas import KEYS, table_schemas, with_own_columns
from search_spaces.defaults import Defaults
from search_spaces.documents import to_yaml
from search_spaces.objective_list import label_free_scores
from search_spaces.sweep import Condition, Sweep
from training.core.atomic_files import DiskFull
from training.data.schema import Schema
from training.trials.evaluator import readout_columns


class Output:
    """Holds the sweep's lease until it is closed. Without an `out`, the data decides the folder."""

    def __init__(self, out: str | os.PathLike[str] | None) -> None:
        self._held = contextlib.ExitStack()
        self._lease: Lease | None = None
        self._store = None if out is None else Store(out)
        self.stored: Manifest | None = None
        if self._store and stored_manifest(self._store):
            with contextlib.ExitStack() as on_failure:  # The caller has nothing to close yet.
                on_failure.callback(self.close)
                self._take_lease(self._store)  # So a second driver is refused before it reads data.
                self.stored = _manifest_with_trials(self._store)
                on_failure.pop_all()

    def close(self) -> None:
        self._held.close()

    def check_lease(self) -> None:
        assert self._lease is not None
        self._lease.check()

    def sweep_to_run(self, load: Callable[[Defaults | None], Sweep]) -> Sweep:
        """A stored sweep is resumed with the defaults that it began with."""
        if self.stored:
            return as_stored(load(Defaults(**self.stored.defaults)), self.stored)
        return load(None)

    def known(self, sweep: Sweep) -> Known:
        if self._store is None:
            schemas = {c.number: _with_known_hint_columns(sweep, c) for c in sweep.conditions}
            return Known(schemas=schemas)
        if self.stored is None:
            return Known()
        numbers = range(len(self.stored.conditions))
        schemas = {number: stored_schema(self._store, self.stored, number) for number in numbers}
        return Known(self.stored, schemas, stored_evidence(self._store))

    def claim(self, sweep: Sweep, inputs: Sequence[ConditionInput]) -> Store:
        self._store = self._store or _default_store(sweep, inputs)
        if self._lease is None:
            stored_manifest(self._store)
            self._take_lease(self._store)
        self.stored = _manifest_with_trials(self._store)
        return self._store

    def establish(
        self, sweep: Sweep, inputs: list[ConditionInput], callback: ProgressCallback
    ) -> tuple[list[ConditionInput], TrialLog]:
        """Check that a stored sweep is this one, repair it, and write what describes it."""
        store, stored, note = self._store, self.stored, callback.note
        assert store is not None
        is_round_of_hints = False
        if stored:
            changes = allowed_changes(store, stored, manifest_of(sweep, inputs), sweep)
            delete_empty_files(store, note)
            renumber_rows(store, sweep, stored, inputs, note)
            revisions = [info.revision.model_copy(deep=True) for info in stored.conditions]
            inputs = with_stored_hints(sweep, inputs, store, stored, revisions, note)
            pairs = zip(inputs, stored_hints(store, stored), strict=False)
            is_round_of_hints = any(differ(item.kept_hints, hints) for item, hints in pairs)
            is_round_of_hints &= not changes and has_ended(store, stored, sweep)
        manifest = interim = manifest_of(sweep, inputs)
        if stored:
            inputs = keep_first_runs_choices(manifest, stored, inputs, store)
            manifest.changes = [*stored.changes, *dated(changes, store, note)]
            for info, revision in zip(manifest.conditions, revisions, strict=False):
                info.revision = revision
            interim = describing_stored_answer(manifest, stored)
        for item in () if stored else (item for item in inputs if item.evidence[1:]):
            span = f"{item.evidence[0].clusters} to {item.evidence[-1].clusters}"
            note(f"Of {span}, the data best supports {item.clusters} clusters")
        # New hints alone are quick, as they need neither the graph nor the trials' scores.
        if not is_round_of_hints:
            inputs = with_graphs(inputs, callback)
        for table in () if stored else KEYS:  # A refused run may have left other columns.
            store.delete(f"{table}/{MERGED}")
        store.delete_partial_files()
        if interim != stored:
            Status.mark_unfinished(store)
            interim.write(store)
        if not stored:
            store.write(layout.HINTS, HINTS_FILE.dump_json([item.kept_hints for item in inputs]))
        store.write(layout.SWEEP_FILE, to_yaml(sweep.resolved_document()).encode())
        for name, text in sweep.plugins.files.items():
            store.write(f"{layout.PLUGINS}/{name}", text)
        methods = [space.method_class for space in sweep.spaces.values()]
        logged = [name for method in methods for name in (*method.logged, *readout_columns(method))]
        logged += label_free_scores(sweep.file)
        schemas = table_schemas(sweep.grid_types, sweep.parameter_types, logged)
        for task in dict.fromkeys(condition.task for condition in sweep.conditions):
            schemas = with_own_columns(schemas, task.own_scores, task.own_columns)
        Tables(store).create(schemas)
        if stored:
            if not is_round_of_hints and (rescored := rescore_trials(store, inputs)):
                note(f"Scored {rescored:,} stored trial(s) again, as the objective has changed.")
            reopen_damaged_trials(store, sweep, manifest)
        trial_log = TrialLog(store, manifest, sweep.file.ensemble.members)
        record_inputs(inputs, trial_log)
        earlier = f", which has {len(trial_log.rows)} finished trial(s)" if trial_log.rows else ""
        note(f"Writing to {store.location}{earlier}")
        return inputs, trial_log

    def _take_lease(self, store: Store) -> None:
        try:
            self._lease = self._held.enter_context(Lease(store))
        except DiskFull:
            raise
        except OSError as error:
            raise OutputError(f"Cannot write to {store.location}: {error}") from error
        store.wait_out_outages()
        store.finish_pending_writes()


def _manifest_with_trials(store: Store) -> Manifest | None:
    """A run that was refused before its first trial has left nothing to keep or to compare with."""
    manifest = stored_manifest(store)
    folders = (layout.RUNNING, "assignments", "epochs", layout.WEIGHTS, "models", "trials")
    names = (name for folder in folders for name in store.sizes(folder)) if manifest else ()
    if any(not name.endswith(MERGED) for name in names):
        return manifest
    has_table = manifest and store.sizes("trials").get(f"trials/{MERGED}")
    return manifest if has_table and len(Tables(store).read("trials")) else None


def _default_store(sweep: Sweep, inputs: Sequence[ConditionInput]) -> Store:
    """Under other defaults it would be another sweep, so they are part of the name."""
    identity = identity_of(sweep, inputs) | {"defaults": sweep.defaults.model_dump(mode="json")}
    return Store(f"runs/{sweep.name}-{short_hash(identity)}")


def _with_known_hint_columns(sweep: Sweep, condition: Condition) -> Schema:
    """A column that gave hints to a sweep under runs/ must not become a feature of the next."""
    columns: set[str] = set()
    for folder in Path("runs").glob(f"{escape(sweep.name)}-*"):
        with contextlib.suppress(OutputError):  # It need not be a sweep.
            for info in Manifest.read(Store(folder)).conditions:
                if info.source == source_of(condition):
                    columns.update(info.data_schema.get("hint_columns", ()))
    return Schema(hint_columns=sorted(columns))
