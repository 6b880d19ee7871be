"""`consweep ask`: rows for the user to label."""

import os
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from ruamel.yaml import YAML

from consweep._errors import one_input_error
from consweep._outputs import check_is_outside_sweeps
from orchestration.earlier import stored_schema
from orchestration.inputs.hints import ASKED_COLUMNS
from orchestration.inputs.opening import open_training_data
from orchestration.revisions.answer import Answer, rows_of
from orchestration.revisions.older_answers import with_leaves
from orchestration.revisions.titling import questions_about
from results.storage import layout
from results.storage.manifest import IN_MEMORY, Manifest
from results.storage.prediction_file import write_predictions
from results.storage.store import Store
from results.tables.parquet import Tables
from results.tables.words import cluster_name
from search_spaces.schema import DataSection
from search_spaces.section import validated
from training.core.errors import InputError
from training.data.contents import shown_cells
from training.data.description import samples_if_same
from training.data.readers.reading import as_inputs
from training.data.schema import SchemaMismatch
from training.migrations.manifests import upgraded_sweep_file

if TYPE_CHECKING:
    from pandas import DataFrame


def ask(
    out: str | os.PathLike[str],
    rows: int = 20,
    *,
    data: Any = None,
    condition: int | str | None = None,
) -> "DataFrame":
    """Return the rows to label next, and then those that have a hint already.

    Fill in the column `label`, and give the result to `run` as `hints`. `data` is needed to show
    the rows' values, if it has moved or was given in Python.
    """
    with one_input_error():
        table, notes = _questions(Store(out), rows, data, condition)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return table.to_pandas().astype({"label": object})


def ask_to_file(out: str, count: int, file: str, data: Any, condition: str | None) -> str:
    """Return a few sentences on what was written. Hints that were given stay in the file."""
    if Store(file).exists(""):
        raise InputError(
            f"Cannot write {file}: it exists, and may hold labels. Choose another name."
        )
    check_is_outside_sweeps(file, [store := Store(out)])
    table, notes = _questions(store, count, data, condition)
    write_predictions(file, table.schema, [table])
    return "".join(f"Note: {note}\n" for note in notes) + (
        f"Wrote {table['label'].null_count:,} row(s) to label to {file}. Fill in the column "
        f"`label` where you can, and give the same `consweep run` again with --hints {file}"
    )


def _questions(
    store: Store, count: int, data: Any, condition: int | str | None
) -> tuple[pa.Table, list[str]]:
    manifest = Manifest.read(store)
    number = manifest.condition_number(condition)
    if manifest.conditions[number].labels_choose:
        raise InputError(f"Labels chose the winner of {store.location}, so it takes no hints.")
    if not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"rows: give a whole number from 1, not {count!r}.")
    whole = with_leaves(Answer.read(store, manifest, number), Tables(store))
    if not len(asked := questions_about(whole).rows_to_ask(count)):
        raise InputError(f"Every row of {store.location} has a hint already.")
    answer = whole.trained
    chosen, notes = np.concatenate([asked, np.flatnonzero(answer["hint"].is_valid())]), []
    rows, ids, shown = answer["row"].to_numpy(), answer["id"], _stored_values(store, number, chosen)
    try:
        if not manifest.conditions[number].updates:  # If it has some, no one file has its rows.
            rows, ids, shown = _from_the_data(store, manifest, number, data, chosen, whole)
    except InputError as error:
        if data is not None or isinstance(error, SchemaMismatch):
            raise
        has = "stored summaries" if shown else "ids"
        notes.append(f"There are only the rows' {has}. To add their values, give --data. {error}")
    own = answer.take(chosen)
    columns = {"id": ids.take(chosen), "label": own["hint"]}
    if pc.count_distinct(ids).as_py() < len(ids):
        columns["row"] = rows[chosen]
        notes.append("Some ids repeat or are blank, so keep the column `row` too.")
    columns["guess"] = list(map(cluster_name, own["cluster"].to_pylist(), own["label"].to_pylist()))
    columns["confidence"] = pc.round(own["confidence"], 2)
    values = {f"{n}_" if n.lower() in ASKED_COLUMNS else n: cells for n, cells in shown.items()}
    return pa.table(columns | values), notes


def _stored_values(store: Store, number: int, chosen: np.ndarray) -> dict[str, Any]:
    contents = rows_of(store, "contents", number)
    names = [name for name in ("text", "cells") if contents[name].null_count < len(contents)]
    return {name: contents[name].take(chosen) for name in names}


def _from_the_data(
    store: Store,
    manifest: Manifest,
    number: int,
    given: Any,
    chosen: np.ndarray,
    answer: Answer,
) -> tuple[np.ndarray, pa.ChunkedArray, dict[str, Any]]:
    """Every training sample's row and id as they are read now, and the chosen ones' cells."""
    data = _data_section(store, manifest, number)
    if given is None and IN_MEMORY in data.path:
        raise InputError("The sweep got its data in Python.")
    inputs = data.path if given is None else as_inputs(given)
    selection = open_training_data(inputs, data, stored_schema(store, manifest, number))
    source, fingerprint = selection.training, manifest.identity["the data"][number]
    if source.images:
        samples = pc.index_in(answer.trained["id"], source.ids_at(np.arange(source.count)))
        samples = None if samples.null_count else samples.to_numpy()
    else:
        samples = samples_if_same(selection, data.read_options, fingerprint)
    if samples is None:
        raise SchemaMismatch(
            f"{source.name} is not the data of this sweep: it was sorted or changed."
        )
    hidden = {source.id_column or "", data.labels or "", *source.schema.hint_columns}
    return (
        source.input_rows(samples),
        source.ids_at(samples),
        shown_cells(source, samples[chosen], hidden, answer.telling_columns),
    )


def _data_section(store: Store, manifest: Manifest, number: int) -> DataSection:
    """Only this part of the sweep file is loaded, as the rest may name code."""
    document, grid = (
        upgraded_sweep_file(YAML(typ="safe").load(store.read(layout.SWEEP_FILE))),
        manifest.conditions[number].grid,
    )
    keys = document["data"] | {key: grid[key] for key in grid if key.startswith("imbalance_")}
    for cell in document["grid"].get("data", ()):
        own = cell if isinstance(cell, dict) else {"path": cell}
        path = own.get("path", keys["path"])
        if (path if isinstance(path, str) else " ".join(path)) == grid["data"]:
            keys |= own
            break
    is_selected_by_label = keys.get("classes") or keys.get("imbalance_ratio", 1) != 1
    if not is_selected_by_label and any(map(str(keys.get("labels")).__contains__, "./")):
        keys["labels"] = None  # Their file is not needed here, and may have moved.
    return validated(DataSection, keys, "data")
