"""`consweep ask`: a file of rows for the user to label."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from ruamel.yaml import YAML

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
from training.data.options import ReadOptions
from training.data.sampling import sampled_rows
from training.data.selection import Selection
from training.data.source import Request, TableView, View
from training.data.subsets import subset
from training.errors import InputError

MAX_SHOWN_COLUMNS = 40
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
    chosen = np.concatenate([asked, hinted])
    columns, note = {"id": answer["id"].take(chosen), "label": hints.take(chosen)}, ""
    try:
        shown = _contents(_data_section(store, info.grid, paths), answer.take(chosen))
    except InputError as error:
        if paths:
            raise
        shown, note = (
            {},
            f"Note: the file has only the ids. To add the rows, give --data. {error}\n",
        )
    columns |= {f"{n}_" if n.lower() in ("id", "label") else n: each for n, each in shown.items()}
    table = pa.table(columns)
    write_predictions(file, table.schema, [table])
    return (
        f"{note}Wrote {len(asked):,} row(s) to label to {file}. Fill in the column `label` where "
        f"you can, and give the same `consweep run` again with --hints {file}"
    )


def _data_section(store: Store, grid: dict[str, Any], paths: Sequence[str] | None) -> DataSection:
    """Only this part of the sweep file is loaded, as the rest may name code."""
    keys = YAML(typ="safe").load(store.read(layout.SWEEP_FILE))["data"]
    keys = ReadOptions.before_added | keys
    keys |= {"path": list(paths or ()) or grid.get("data") or keys["path"]}
    return validated(DataSection, keys | {"classes": [], "imbalance_ratio": 1.0}, "data")


def _contents(data: DataSection, answers: pa.Table) -> dict[str, Any]:
    """The first columns of these rows, as the input has them. An image is known by its id."""
    request = Request(data.read_options, split=data.training_split)
    source, rows = Selection.open(data.path, data, request).whole, answers["row"].to_numpy()
    if rows.max() >= source.count or source.ids_at(rows).to_pylist() != answers["id"].to_pylist():
        raise InputError(f"{source.name} is not the data of this sweep.")
    columns: dict[str, Any] = {}
    for view in subset(source, np.sort(rows)).views:
        columns |= _columns_of(view, {*source.id_columns, data.labels, data.hints})
    order = rows.argsort().argsort()
    return {name: columns[name].take(order) for name in list(columns)[:MAX_SHOWN_COLUMNS]}


def _columns_of(view: View, hidden: set[str | None]) -> dict[str, Any]:
    if isinstance(view, TableView):
        kinds = zip(view.table.columns, view.table.schema.types, strict=True)
        names = [
            name for name, kind in kinds if name not in hidden and not pa.types.is_nested(kind)
        ]
        content = view.table.read(names[:MAX_SHOWN_COLUMNS])
        return dict(zip(content.column_names, content.columns, strict=True))
    x = next(view.chunks(view.count))[:, :MAX_SHOWN_COLUMNS].astype(np.float32)
    return {f"{view.name}[{n}]": pa.array(column) for n, column in enumerate(x.T)}
