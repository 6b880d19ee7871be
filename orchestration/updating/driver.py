"""An update from start to end: the new rows, their clusters, and the copy that holds them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from orchestration.answering.contents import contents_of, with_contents
from orchestration.earlier import stored_hints
from orchestration.progress import ProgressCallback
from orchestration.revisions.answer import Answer, columns_like, rows_of
from orchestration.revisions.edited_tables import with_examples
from orchestration.revisions.publishing import publish_answers
from orchestration.revisions.titling import with_tree
from orchestration.updating.added_tables import added_predictions, with_added_rows, with_profiles
from orchestration.updating.growth import growth_in_words
from orchestration.updating.matching import new_samples
from results.storage import layout
from results.storage.lease import Lease
from results.storage.manifest import Manifest, Status
from results.storage.store import OutputError, Store
from results.tables.schemas import KEYS
from training.answer.added_rows import NewRows, with_rows
from training.answer.parts import Parts
from training.answer.predictor import open_for, with_features
from training.core.errors import InputError, listing
from training.data.prepare.collecting import describe_skipped
from training.data.source import Source
from training.data.subsets import subset

_COPIED_FOLDERS = (*KEYS, layout.WEIGHTS, layout.PLUGINS, "models", "leaves")


def update_sweep(
    old: Store,
    condition: int | str | None,
    data: Any,
    options: Mapping[str, Any],
    new: Store,
    callback: ProgressCallback,
) -> None:
    """Nothing is written until the new answer is whole, and nothing in `old` ever is."""
    manifest = Manifest.read(old)
    number = manifest.condition_number(condition)
    if new.is_file("") or new.names():
        raise OutputError(f"{new.location} is not empty. Choose a new folder for --out.")
    before, contents = _answer_to_update(old, manifest, number)
    answer = _updated(before, contents, data, options, callback)
    info, hints = manifest.conditions[number], stored_hints(old, manifest)
    info.samples, info.updates = (
        len(answer.trained),
        [*info.updates, growth_in_words(before, answer)],
    )
    for each in manifest.conditions:  # What `undo` would go back to is of the old rows.
        each.revision = each.revision.model_copy(update={"log": [], "level_moves": 0})
    callback.working("Writing the report")
    with Lease(new):
        files = [name for folder in _COPIED_FOLDERS for name in old.sizes(folder)]
        for name in (*files, layout.SWEEP_FILE, layout.STATUS):
            new.write(name, old.read(name))
        publish_answers(new, manifest, hints, {number: answer}, "finished")


def _answer_to_update(store: Store, manifest: Manifest, number: int) -> tuple[Answer, pa.Table]:
    if (task := manifest.conditions[number].task).trains_on_labels:
        raise InputError(f"{store.location} holds a {task.product}. Use `consweep predict`.")
    if Status.read(store).state == "unfinished":
        raise InputError(f"{store.location} has not ended. The same `run` resumes it.")
    answer, contents = Answer.read(store, manifest, number), rows_of(store, "contents", number)
    if (
        not (answer.leaves and answer.leaves.sample)
        or not len(contents)
        or contents["digest"].null_count
    ):
        raise InputError(
            f"{store.location} does not record its rows' values, as an update needs. The same "
            "`run`, with the old data, adds that and runs no trial."
        )
    return answer, contents


def _updated(
    answer: Answer,
    contents: pa.Table,
    data: Any,
    options: Mapping[str, Any],
    callback: ProgressCallback,
) -> Answer:
    assert answer.leaves is not None
    callback.working("Reading the data")
    parts = Parts.from_bytes(answer.model, "the model")
    source, rows = _new_rows(parts, open_for(parts, data, options), answer, contents, callback)
    callback.working("Looking for new clusters")
    parts, stored, rows = with_rows(parts, answer.leaves, answer.trained["leaf"].to_numpy(), rows)
    added, stored = (
        added_predictions(answer, parts, rows, source),
        with_profiles(stored, parts, rows, source),
    )
    assert parts.grouping is not None
    answer = with_tree(with_added_rows(answer, parts, stored, added), parts.grouping)
    columns = contents_of(answer, source, rows.samples, parts.preprocessing.layout, {}, callback)
    contents = pa.concat_tables([contents, columns_like(contents, columns, added)])
    answer = with_contents(answer, contents)
    return replace(answer, tables=answer.tables | {"samples": with_examples(answer)})


def _new_rows(
    parts: Parts, whole: Source, answer: Answer, contents: pa.Table, callback: ProgressCallback
) -> tuple[Source, NewRows]:
    """Only these are embedded."""
    _check_fits(parts, whole)
    samples = new_samples(whole, answer.tables["predictions"], contents, callback)
    if whole.is_blank is not None:
        samples = samples[~whole.is_blank[samples]]
    if not len(samples):
        raise InputError(f"{whole.name} has no row that the sweep lacks.")
    source = subset(whole, samples)
    rows = NewRows.read(
        parts,
        with_features(parts, source),
        lambda done: callback.working("Placing the new rows", done, source.count),
    )
    known = {name for table in source.schema.tables or () for name in table.columns}
    if known and (unused := [name for name in source.columns if name not in known]):
        source.notes.append(f"The sweep never saw {listing(unused, 8)}, so that is not used.")
    if rows.skipped:
        source.warnings.append(f"These are left out: {describe_skipped(source, rows.skipped)}.")
    for remark in (
        *(f"Note: {n}" for n in source.notes),
        *(f"Warning: {w}" for w in source.warnings),
    ):
        callback.note(remark)
    return source, rows


def _check_fits(parts: Parts, source: Source) -> None:
    """Other columns must be called that, and not rows whose values have changed."""
    first = with_features(parts, subset(replace(source, notes=[], warnings=[]), np.zeros(1, int)))
    next(parts.preprocessing.layout.chunks(first), None)
