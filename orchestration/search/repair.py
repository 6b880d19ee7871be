"""Rebuilds what a stored sweep has lost to a power cut, before the sweep is resumed.

A file counts as lost if it is empty. One that is otherwise damaged is named when it is read, and
counts as lost once the user has deleted it.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow.compute as pc

from orchestration.inputs.condition_input import ConditionInput
from orchestration.search.spec import TrialSpec
from results.storage import layout
from results.storage.manifest import FORMAT_VERSION, Manifest, Status
from results.storage.store import OutputError, Store
from results.tables.parquet import MERGED, Row, Tables, trial_file
from results.tables.ranking import candidates
from results.tables.schemas import KEYS
from search_spaces.objective_list import label_free_scores
from search_spaces.sweep import Sweep


def delete_empty_files(store: Store, note: Callable[[str], None]) -> None:
    folders = (*KEYS, layout.RUNNING, layout.CHECKPOINTS, layout.WEIGHTS)
    sizes = {name: size for folder in folders for name, size in store.sizes(folder).items()}
    empty = [name for name, size in sizes.items() if not size and layout.is_own_file(name)]
    if f"trials/{MERGED}" in empty and _has_merged_trials(set(sizes)):
        raise OutputError(
            f"{store.path(f'trials/{MERGED}')} is empty, and it held the finished trials. Restore "
            "it from a copy, or delete it to have the same command run those trials again."
        )
    for name in empty:
        store.delete(name)
        note(f"Warning: {store.path(name)} was empty. What can be is made again.")


def _has_merged_trials(files: set[str]) -> bool:
    """Whether some trial has left its results, but is neither running nor in a file of its own."""
    left = (name for name in files if name.startswith(("assignments/", layout.WEIGHTS)))
    trials = map(layout.trial_of, left)
    return any(
        not files & {f"trials/{trial_file(trial)}", layout.running_file(trial)}
        for trial in trials
        if trial is not None
    )


def renumber_rows(
    store: Store,
    sweep: Sweep,
    stored: Manifest,
    inputs: Sequence[ConditionInput],
    note: Callable[[str], None],
) -> None:
    """The samples are the same, but blank rows or totals between them may have moved their rows."""
    tables, present = Tables(store), store.sizes("assignments")
    trials = tables.read("trials").to_pylist() if store.exists(f"trials/{MERGED}") else []
    for condition, item in zip(sweep.conditions, inputs, strict=True):
        own = [row["trial"] for row in trials if row["condition"] == condition.number]
        own = [trial for trial in own if f"assignments/{trial_file(trial)}" in present]
        rows = item.train.rows
        then = tables.read_trial("assignments", own[-1])["row"].to_numpy() if own else rows
        if np.array_equal(then, rows):
            continue
        first = int(np.argmax(then != rows))
        moved = (
            f"From row {then[first]:,}, which is now row {rows[first]:,}, the samples have moved"
        )
        moved += ": every row beneath the header counts, blank ones too."
        is_by_position = item.train.ids[first].as_py() == str(rows[first])
        has_hints_file = condition.data.hints_source and not item.preprocessing.schema.hint_columns
        if is_by_position and has_hints_file and stored.format_version < FORMAT_VERSION:
            raise OutputError(
                f"{moved} So the ids in {condition.data.hints} may mean other samples. Run it "
                "without --hints, which keeps the stored ones, and then `consweep ask` again."
            )
        note(f"Warning: {moved} The tables follow. Files that you made by those rows do not.")
        Status.mark_unfinished(store)
        for trial in own:
            old = tables.read_trial("assignments", trial)
            place = old.schema.get_field_index("row")
            tables.write_trial("assignments", trial, old.set_column(place, "row", [rows]))


def reopen_damaged_trials(store: Store, sweep: Sweep, manifest: Manifest) -> None:
    """Queue again each trial that has lost what the answer needs, and clear away orphans."""
    tables = Tables(store)
    rows = tables.read("trials").to_pylist()
    damaged = _without_their_files(store, rows, manifest)
    if damaged:
        for row in damaged:
            spec = _spec_of(row, sweep, manifest)
            store.write_json(layout.running_file(spec.trial), spec.model_dump())
        tables.keep_trials("trials", ~pc.field("trial").isin([row["trial"] for row in damaged]))
    running = {layout.trial_of(name) for name in store.sizes(layout.RUNNING)}
    known = {row["trial"] for row in rows} | (running - {None})
    # A new trial may get the number of one that was lost, and must not inherit its files.
    for folder in ("assignments", layout.CHECKPOINTS, layout.WEIGHTS):
        for name in store.sizes(folder):
            if (trial := layout.trial_of(name)) is not None and trial not in known:
                store.delete(name)
    if set(tables.read("epochs")["trial"].unique().to_pylist()) - known:
        tables.keep_trials("epochs", pc.field("trial").isin(list(known) or [-1]))


def _without_their_files(store: Store, rows: list[Row], manifest: Manifest) -> list[Row]:
    present = {*store.sizes("assignments"), *store.sizes(layout.WEIGHTS)}
    by_condition = defaultdict(list)
    for row in rows:
        by_condition[row["condition"]].append(row)
    voters = [candidates(own) for own in by_condition.values()]
    winners = {best[0]["trial"] for best in voters if best}
    repeats = [row for row in rows if row["repeat_of"] in winners and row["state"] == "complete"]

    def has_its_files(row: Row) -> bool:
        trial = row["trial"]
        needs_weights = trial in winners or row["role"] == "repeat"
        has_weights = layout.weights_file(trial) in present or not needs_weights
        needs_assignments = manifest.conditions[row["condition"]].task.has_assignments
        return has_weights and (
            f"assignments/{trial_file(trial)}" in present or not needs_assignments
        )

    used = [*(row for best in voters for row in best), *repeats]
    return [row for row in used if not has_its_files(row)]


def _spec_of(row: Row, sweep: Sweep, manifest: Manifest) -> TrialSpec:
    space = sweep.conditions[row["condition"]].spaces[row["method"]]
    info, pruning = manifest.conditions[row["condition"]], sweep.file.pruning
    spec = TrialSpec.of_row(row, space, info.clusters, info.objective)
    spec.milestones = pruning.rungs if pruning and row["role"] == "search" else ()
    spec.further_scores = label_free_scores(sweep.file)
    return spec
