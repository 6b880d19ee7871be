"""Opens a sweep's saved model, and writes what it predicts or exports."""

import copyreg
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from consweep._errors import one_input_error
from consweep._outputs import guarded_output
from results.storage import layout
from results.storage.manifest import Manifest
from results.storage.prediction_file import (
    CLUSTERS,
    LABELS,
    ending_of,
    has_columns,
    replacing,
    write_predictions,
)
from results.storage.store import Store
from training.answer.answers import Answers
from training.answer.export import is_exported_model, to_onnx
from training.answer.parts import Parts
from training.answer.predictor import NO_CLUSTER, Model, check_some_were_read, open_for, stream
from training.answer.structured_task import StructuredModel, StructuredTask
from training.answer.table_model import TableModel
from training.core.errors import InputError
from training.core.plugins import PluginNotFound
from training.core.remote import is_uri, mirror_path
from training.data.prepare.collecting import describe_skipped
from training.data.source import Source
from training.registry import TASKS
from training.selection.task import Task

ConditionChoice = int | str | None


def load(out: str | os.PathLike[str], condition: ConditionChoice = None) -> Model:
    """Return the model of the sweep in `out`.

    A sweep with a grid has one for each condition. Choose by number, or as "key=value,key=value".
    """
    saved, task = load_saved(out, condition)
    return Model(saved) if isinstance(saved, Parts) else TableModel(saved, task.product)


def unpickled(content: bytes, product: str | None) -> Model:
    """Every pickled model names this function, so it must keep its name and its place."""
    if product is None:
        return Model(Parts.from_bytes(content, "the pickle"))
    (task,) = (t for t in TASKS.values() if isinstance(t, StructuredTask) and t.product == product)
    return TableModel(task.load_model(content, "the pickle"), product)


def _reduced(model: Model) -> tuple[Callable[..., Model], tuple[bytes, str | None]]:
    """A pickle holds the model's own file, and so is migrated as that is."""
    return unpickled, (model.to_bytes(), model.product if isinstance(model, TableModel) else None)


for _kind in (Model, TableModel):
    copyreg.pickle(_kind, _reduced)


def load_saved(
    out: str | os.PathLike[str], condition: ConditionChoice
) -> tuple[Parts | StructuredModel, Task]:
    with one_input_error():
        store = Store(out)
        manifest = Manifest.read(store)
        number = manifest.condition_number(condition)
        file = layout.model_file(number)
        task = TASKS.get(manifest.conditions[number].task.name, Task())
        if not store.exists(file):
            raise InputError(
                f"{store.path(file)} is missing. A model is saved when its sweep ends with a "
                "usable trial; `consweep show` gives the state, and `consweep run` resumes."
            )
        read = task.load_model if isinstance(task, StructuredTask) else Parts.from_bytes
        try:
            return read(store.read(file), store.path(file)), task
        except PluginNotFound as error:
            # Opening a model must never run code that came with it.
            copy = (
                f" If you trust the copy in {store.path(layout.PLUGINS)}, add that to PYTHONPATH."
            )
            raise InputError(f"{error}{copy if store.exists(layout.PLUGINS) else ''}") from None


def predict_to_file(
    sweep: str,
    saved: Parts | StructuredModel,
    data: Sequence[str],
    options: dict[str, Any],
    file: str,
    on_progress: Callable[[str, int, int], None],
) -> str:
    """Return a few sentences on what was read and written."""
    if isinstance(saved, Parts):
        source, schema = open_for(saved, list(data), options), LABELS if saved.classes else CLUSTERS
        answers = _one_row_each(saved, source, schema)
    else:
        source, schema = saved.open(list(data), options), saved.schema
        answers = saved.answers(source)
    target = mirror_path(file) if is_uri(file) else Path(file)
    if any(target.exists() and target.samefile(path) for path in source.files):
        raise InputError(f"--out {file} would replace the data. Choose another name.")
    skipped: dict[int, str] = {}
    rows = 0

    def chunks() -> Iterator[pa.Table]:
        nonlocal rows
        for part in answers:
            skipped.update(part.skipped)
            rows += len(part.table)
            on_progress("Predicting", part.done, source.count)
            yield part.table
        check_some_were_read(source, skipped)

    with guarded_output(file, "predict", [sweep], lambda content: has_columns(content, schema)):
        write_predictions(file, schema, chunks())
    of = "" if rows == source.count else f" for {source.count:,} sample(s)"
    unanswered = describe_skipped(source, skipped)
    gaps = f" These have no answer: {unanswered}." if unanswered else ""
    remarks = [*(f"Note: {n}" for n in source.notes), *(f"Warning: {w}" for w in source.warnings)]
    return "\n".join([*remarks, f"Wrote {rows:,} row(s){of} to {file}.{gaps}"])


def _one_row_each(parts: Parts, source: Source, schema: pa.Schema) -> Iterator[Answers]:
    for part in stream(parts, source):
        is_skipped = part.clusters == NO_CLUSTER
        numbers = pa.array(part.clusters, mask=is_skipped)
        columns = [
            source.ids_at(part.rows),
            pa.array(parts.classes).take(numbers) if parts.classes else numbers,
            pa.array(part.probabilities.max(axis=1), mask=is_skipped),
            pa.array(part.outliers == 1, mask=np.isnan(part.outliers)),
        ]
        yield Answers(pa.table(columns, schema=schema), part.rows[-1] + 1, part.skipped)


def export_to_file(sweep: str, saved: Parts | StructuredModel, task: Task, file: str) -> None:
    if not isinstance(saved, Parts):
        raise InputError(f"A {task.product} cannot be exported to ONNX. Use `consweep predict`.")
    if ending_of(file) != ".onnx":
        raise InputError(f"--out {file}: the name must end in .onnx.")
    with guarded_output(file, "export", [sweep], is_exported_model), replacing(file) as partial:
        partial.write_bytes(to_onnx(saved))
