"""`consweep ask`: a file of rows for the user to label."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from ruamel.yaml import YAML

from consweep._outputs import check_is_outside_sweeps
from orchestration.earlier import stored_schema
from orchestration.inputs.opening import open_training_data
from results.storage import layout
from results.storage.manifest import Manifest
from results.storage.prediction_file import write_predictions
from results.storage.store import Store
from results.tables.parquet import Tables
from results.tables.ranking import candidates
from search_spaces.schema import DataSection
from search_spaces.section import validated
from training.clustering.ensembles import MAX_CANDIDATES
from training.clustering.questions import rows_to_ask
from training.core.errors import InputError
from training.core.sampling import sampled_rows
from training.data.contents import shown_cells
from training.data.description import samples_if_same
from training.data.schema import SchemaMismatch
from training.migrations.manifests import upgraded_sweep_file

MAX_OFFERED_ROWS = 3000


def ask_to_file(
    out: str, count: int, file: str, paths: Sequence[str] | None, condition: str | None
) -> str:
    """Return a few sentences on what was written. Hints that were given stay in the file."""
    store = Store(out)
    manifest, tables = Manifest.read(store), Tables(store)
    number = manifest.condition_number(condition)
    info, is_own = manifest.conditions[number], pc.field("condition") == number
    if info.labels_choose:
        raise InputError(f"Labels chose the winner of {out}, so it takes no hints.")
    if Store(file).exists(""):
        raise InputError(
            f"Cannot write {file}: it exists, and may hold labels. Choose another name."
        )
    check_is_outside_sweeps(file, [store])
    answer = tables.read("predictions").filter(is_own)
    if not len(answer):
        raise InputError(f"{out} has no answer yet. The same `consweep run` resumes it.")
    trials = candidates(tables.read("trials").filter(is_own).to_pylist())
    has_hints = "hint" in answer.column_names
    hints = answer["hint"] if has_hints else pa.chunked_array([pa.nulls(len(answer), pa.string())])
    hinted = np.flatnonzero(hints.is_valid())
    offered = np.setdiff1d(sampled_rows(len(answer), max(MAX_OFFERED_ROWS, 2 * count)), hinted)
    votes = [
        tables.read_trial("assignments", row["trial"])["cluster"].to_numpy()[offered]
        for row in trials[:MAX_CANDIDATES]
    ]
    asked = offered[rows_to_ask(np.stack(votes), count, info.clusters)]
    if not len(asked):
        raise InputError(f"Every row of {out} has a hint already.")
    chosen, note = np.concatenate([asked, hinted]), ""
    try:
        rows, ids, shown = _from_the_data(store, manifest, number, paths, chosen, answer["id"])
    except InputError as error:
        if paths or isinstance(error, SchemaMismatch):
            raise
        rows, ids, shown = answer["row"].to_numpy(), answer["id"], {}
        note = f"Note: the file has only the ids. To add the rows, give --data. {error}\n"
    columns = {"id": ids.take(chosen), "label": hints.take(chosen)}
    if pc.count_distinct(ids).as_py() < len(ids):
        columns["row"] = rows[chosen]
        note += "Note: some ids repeat or are blank, so keep the column `row` too.\n"
    is_taken = ("id", "label", "row").__contains__
    table = pa.table(columns | {f"{n}_" if is_taken(n.lower()) else n: c for n, c in shown.items()})
    write_predictions(file, table.schema, [table])
    return (
        f"{note}Wrote {len(asked):,} row(s) to label to {file}. Fill in the column `label` where "
        f"you can, and give the same `consweep run` again with --hints {file}"
    )


def _from_the_data(
    store: Store,
    manifest: Manifest,
    number: int,
    paths: Sequence[str] | None,
    chosen: np.ndarray,
    stored_ids: pa.ChunkedArray,
) -> tuple[np.ndarray, pa.ChunkedArray, dict[str, Any]]:
    """Every training sample's row and id as they are read now, and the chosen ones' cells."""
    data = _data_section(store, manifest, number, paths)
    selection = open_training_data(data.path, data, stored_schema(store, manifest, number))
    source, fingerprint = selection.training, manifest.identity["the data"][number]
    if source.images:
        samples = pc.index_in(stored_ids, source.ids_at(np.arange(source.count)))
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
        shown_cells(source, samples[chosen], hidden),
    )


def _data_section(
    store: Store, manifest: Manifest, number: int, paths: Sequence[str] | None
) -> DataSection:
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
    return validated(DataSection, keys | ({"path": list(paths)} if paths else {}), "data")
