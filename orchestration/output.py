"""A sweep's folder or bucket: finding it, holding it, and describing the sweep in it."""

import contextlib
import os
import platform
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields, replace
from glob import escape
from importlib.metadata import version
from pathlib import Path

from orchestration.earlier import HINTS_FILE, stored_hints, stored_schema
from orchestration.inputs.condition_input import ConditionInput
from orchestration.inputs.growth import allowed_changes, with_stored_numbers
from orchestration.inputs.identity import identity_of, short_hash
from orchestration.inputs.loader import Known, with_graphs
from orchestration.progress import ProgressCallback
from orchestration.revisions.new_hints import carried_on, differ
from orchestration.search.repair import delete_empty_files, renumber_rows, reopen_damaged_trials
from orchestration.search.rescoring import rescore_trials
from orchestration.search.trial_log import TrialLog
from results.storage import layout
from results.storage.lease import Lease
from results.storage.manifest import (
    Change,
    ConditionInfo,
    Manifest,
    Revision,
    Status,
    TaskInfo,
    stored_manifest,
)
from results.storage.store import OutputError, Store
from results.tables.parquet import MERGED, Tables
from results.tables.schemas import KEYS, table_schemas, with_own_columns
from search_spaces.defaults import Defaults
from search_spaces.documents import to_yaml
from search_spaces.sweep import Condition, Sweep
from training.clustering.structure import Evidence
from training.core.atomic_files import DiskFull
from training.data.schema import Schema
from training.trials.evaluator import readout_columns

_RECORDED_PACKAGES = ("consweep", "torch", "ray", "optuna", "pyarrow", "scikit-learn")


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
            return _as_stored(load(Defaults(**self.stored.defaults)), self.stored)
        return load(None)

    def known(self, sweep: Sweep) -> Known:
        if self._store is None:
            schemas = {c.number: _with_known_hint_columns(sweep, c) for c in sweep.conditions}
            return Known(schemas=schemas)
        if self.stored is None:
            return Known()
        numbers = range(len(self.stored.conditions))
        schemas = {number: stored_schema(self._store, self.stored, number) for number in numbers}
        return Known(self.stored, schemas, _stored_evidence(self._store))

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
            changes = allowed_changes(store, stored, _manifest_of(sweep, inputs), sweep)
            delete_empty_files(store, note)
            renumber_rows(store, sweep, stored, inputs, note)
            revisions = [info.revision.model_copy(deep=True) for info in stored.conditions]
            inputs = _with_stored_hints(sweep, inputs, store, stored, revisions, note)
            pairs = zip(inputs, stored_hints(store, stored), strict=False)
            is_round_of_hints = any(differ(item.kept_hints, hints) for item, hints in pairs)
            is_round_of_hints &= not changes and _has_ended(store, stored, sweep)
        manifest = interim = _manifest_of(sweep, inputs)
        if stored:
            inputs = _keep_first_runs_choices(manifest, stored, inputs)
            manifest.changes = [*stored.changes, *_dated(changes, store, note)]
            for info, revision in zip(manifest.conditions, revisions, strict=False):
                info.revision = revision
            interim = _describing_stored_answer(manifest, stored)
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
        schemas = table_schemas(sweep.grid_types, sweep.parameter_types, logged)
        for task in dict.fromkeys(condition.task for condition in sweep.conditions):
            schemas = with_own_columns(schemas, task.own_scores, task.own_columns)
        Tables(store).create(schemas)
        if stored:
            if not is_round_of_hints and (rescored := rescore_trials(store, inputs)):
                note(f"Scored {rescored:,} stored trial(s) again, as the objective has changed.")
            reopen_damaged_trials(store, sweep, manifest)
        trial_log = TrialLog(store, manifest, sweep.file.ensemble.members)
        _record_inputs(inputs, trial_log)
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


def _has_ended(store: Store, stored: Manifest, sweep: Sweep) -> bool:
    has_same_budget = stored.trials_per_condition == sweep.file.budget.trials
    is_finished = Status.read(store).state == "finished"
    return has_same_budget and is_finished and store.exists(layout.basis_file(0))


def _stored_evidence(store: Store) -> dict[int, list[Evidence]]:
    found = defaultdict(list)
    with contextlib.suppress(OutputError):  # It is weighed again if its table is lost.
        for row in Tables(store).read("evidence").to_pylist():
            found[row["condition"]].append(Evidence(*(row[f.name] for f in fields(Evidence))))
    return found


def _with_stored_hints(
    sweep: Sweep,
    inputs: list[ConditionInput],
    store: Store,
    stored: Manifest,
    revisions: list[Revision],
    note: Callable[[str], None],
) -> list[ConditionInput]:
    kept = list(inputs)
    for condition, hints, revision in zip(
        sweep.conditions, stored_hints(store, stored), revisions, strict=False
    ):
        item, ids = inputs[condition.number], inputs[condition.number].train.ids
        own = [hint._replace(id=ids[hint.sample].as_py()) for hint in hints]
        if item.kept_hints:
            own = carried_on(item.kept_hints, own, store, condition.number, revision, note)
            kept[condition.number] = replace(item, kept_hints=own)
        elif hints and condition.data.hints is None:
            kept[condition.number] = item.with_hints(own, "as given before")
            note(f"Keeping the hints for {len(hints):,} row(s). `--hints none` drops them.")
    return kept


def _describing_stored_answer(manifest: Manifest, stored: Manifest) -> Manifest:
    """Until the new answer is published, what is said of the data and hints is of the old one."""
    interim = manifest.model_copy(deep=True)
    for info, first in zip(interim.conditions, stored.conditions, strict=False):
        info.hints, info.data, info.cautions = first.hints, first.data, first.cautions
        info.revision = first.revision
    return interim


def _source_of(condition: Condition) -> str:
    return " ".join(Path(path).name or path for path in condition.data.path)


def _as_stored(sweep: Sweep, stored: Manifest) -> Sweep:
    """It keeps its name and its preset, also when it is resumed from its own sweep.yaml."""
    presets = Defaults(**stored.defaults).used_by(stored.name, ()).presets
    defaults = sweep.defaults.model_copy(update={"presets": sweep.defaults.presets | presets})
    return with_stored_numbers(replace(sweep, name=stored.name, defaults=defaults), stored)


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
                if info.source == _source_of(condition):
                    columns.update(info.data_schema.get("hint_columns", ()))
    return Schema(hint_columns=sorted(columns))


def _manifest_of(sweep: Sweep, inputs: Sequence[ConditionInput]) -> Manifest:
    packages = {package: version(package) for package in _RECORDED_PACKAGES}
    return Manifest(
        name=sweep.name,
        versions={"python": platform.python_version(), **packages},
        identity=identity_of(sweep, inputs),
        defaults=sweep.defaults.model_dump(mode="json"),
        conditions=[
            ConditionInfo(
                grid=condition.grid,
                objective=item.objective.name,
                labels_choose=item.objective.needs_labels,
                hints=len(item.hints.rows) if item.hints else 0,
                is_calibrated=item.objective.is_calibrated,
                ensemble_note=item.objective.ensemble_note,
                task=TaskInfo.model_validate(condition.task, from_attributes=True),
                clusters=item.clusters,
                samples=len(item.train.dataset),
                repeats=sweep.file.repeats,
                data_kind=item.train.dataset.kind,
                has_spread=sweep.file.ensemble.spread,
                source=_source_of(condition),
                data_schema=item.preprocessing.schema.model_dump(mode="json"),
                data=item.description.sentences(),
                cautions=item.description.cautions,
            )
            for condition, item in zip(sweep.conditions, inputs, strict=True)
        ],
        trials_per_condition=sweep.file.budget.trials,
        limits={name: space.limits for name, space in sweep.spaces.items()},
    )


def _keep_first_runs_choices(
    manifest: Manifest, stored: Manifest, inputs: list[ConditionInput]
) -> list[ConditionInput]:
    """Stored rows name a grid's data by its first path, and rounding could tip the choice of K."""
    for now, first in zip(manifest.conditions, stored.conditions, strict=False):
        now.grid, now.clusters = first.grid, first.clusters
    kept = zip(inputs, manifest.conditions, strict=True)
    return [replace(item, clusters=info.clusters) for item, info in kept]


def _dated(changes: list[str], store: Store, note: Callable[[str], None]) -> list[Change]:
    if not changes:
        return []
    finished = len(Tables(store).read("trials"))
    for text in changes:
        note(f"Changed: {text}")
    return [Change(after_trials=finished, text=text) for text in changes]


def _record_inputs(inputs: Sequence[ConditionInput], trial_log: TrialLog) -> None:
    tables, skipped, evidence = trial_log.tables, [], []
    for number, item in enumerate(inputs):
        shared = trial_log.shared_columns(number)
        for name, split in {"train": item.train, **item.held_out}.items():
            skipped.append(tables.from_columns("skipped", split.skipped, shared | {"split": name}))
        for each in item.evidence:
            evidence.append({**shared, **asdict(each), "chosen": each.clusters == item.clusters})
    tables.replace("skipped", skipped)
    tables.replace("evidence", [tables.from_rows("evidence", evidence)])
