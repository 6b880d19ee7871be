"""What a sweep that is resumed takes over from its earlier runs."""

import contextlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import fields, replace

from orchestration.earlier import stored_hints
from orchestration.inputs.condition_input import ConditionInput
from orchestration.inputs.growth import with_stored_numbers
from orchestration.revisions.new_hints import carried_on
from results.storage import layout
from results.storage.manifest import (
    Change,
    Manifest,
    Revision,
    Status,
)
from results.storage.store import OutputError, Store
from results.tables.parquet import Tables
from search_spaces.defaults import Defaults
from search_spaces.sweep import Sweep
from training.clustering.structure import Evidence


def as_stored(sweep: Sweep, stored: Manifest) -> Sweep:
    """It keeps its name and its preset, also when it is resumed from its own sweep.yaml."""
    presets = Defaults(**stored.defaults).used_by(stored.name, ()).presets
    defaults = sweep.defaults.model_copy(update={"presets": sweep.defaults.presets | presets})
    return with_stored_numbers(replace(sweep, name=stored.name, defaults=defaults), stored)


def has_ended(store: Store, stored: Manifest, sweep: Sweep) -> bool:
    has_same_budget = stored.trials_per_condition == sweep.file.budget.trials
    is_finished = Status.read(store).state == "finished"
    return has_same_budget and is_finished and store.exists(layout.basis_file(0))


def stored_evidence(store: Store) -> dict[int, list[Evidence]]:
    found = defaultdict(list)
    with contextlib.suppress(OutputError):  # It is weighed again if its table is lost.
        for row in Tables(store).read("evidence").to_pylist():
            found[row["condition"]].append(Evidence(*(row.get(f.name) for f in fields(Evidence))))
    return found


def with_stored_hints(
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


def keep_first_runs_choices(
    manifest: Manifest, stored: Manifest, inputs: list[ConditionInput], store: Store
) -> list[ConditionInput]:
    """Stored rows name a grid's data by its first path, and rounding could tip the choice of K."""
    for now, first in zip(manifest.conditions, stored.conditions, strict=False):
        now.grid, now.clusters = first.grid, first.clusters
    evidence, kept = stored_evidence(store), zip(inputs, manifest.conditions, strict=True)
    return [
        replace(item, clusters=info.clusters, evidence=evidence.get(number, item.evidence))
        for number, (item, info) in enumerate(kept)
    ]


def dated(changes: list[str], store: Store, note: Callable[[str], None]) -> list[Change]:
    if not changes:
        return []
    finished = len(Tables(store).read("trials"))
    for text in changes:
        note(f"Changed: {text}")
    return [Change(after_trials=finished, text=text) for text in changes]


def describing_stored_answer(manifest: Manifest, stored: Manifest) -> Manifest:
    """Until the new answer is published, what is said of the data and hints is of the old one."""
    interim = manifest.model_copy(deep=True)
    for info, first in zip(interim.conditions, stored.conditions, strict=False):
        info.hints, info.data, info.cautions = first.hints, first.data, first.cautions
        info.revision = first.revision
    return interim
