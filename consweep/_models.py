"""Opens a sweep's saved model, and writes what it predicts or exports."""

import copyreg
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from consweep._errors import one_input_error
from consweep._outputs import guarded_output
from results.storage import layout
from results.storage.manifest import Manifest
from results.storage.prediction_file import (
    ending_of,
    has_columns,
    replacing,
    write_predictions,
)
from results.storage.store import Store
from training.answer.export import is_exported_model
from training.answer.model_file import header_of
from training.answer.predictor import Model, check_some_were_read
from training.answer.table_model import TableModel
from training.answer.task import Task
from training.core.errors import InputError
from training.core.files import reading
from training.core.plugins import PluginNotFound
from training.core.remote import is_uri, mirror_path
from training.data.prepare.collecting import describe_skipped
from training.registry import TASKS

ConditionChoice = int | str | None


def load(out: str | os.PathLike[str], condition: ConditionChoice = None) -> Model:
    """Return the model of the sweep in `out`.

    A sweep with a grid has one for each condition. Choose by number, or as "key=value,key=value".
    """
    with one_input_error():
        store = Store(out)
        manifest = Manifest.read(store)
        number = manifest.condition_number(condition)
        file = layout.model_file(number)
        if not store.exists(file):
            raise InputError(
                f"{store.path(file)} is missing. A model is saved when its sweep ends with a "
                "usable trial; `consweep show` gives the state, and `consweep run` resumes."
            )
        try:
            return _opened(store.read(file), store.path(file))
        except PluginNotFound as error:
            # Opening a model must never run code that came with it.
            copy = (
                f" If you trust the copy in {store.path(layout.PLUGINS)}, add that to PYTHONPATH."
            )
            raise InputError(f"{error}{copy if store.exists(layout.PLUGINS) else ''}") from None


def _opened(content: bytes, name: str) -> Model:
    with reading(name, "a model"):
        task = TASKS[header_of(content, name).get("task", Task.name)]
    return task.load_model(content, name)


def unpickled(content: bytes) -> Model:
    """Every pickled model names this function, so it must keep its name and its place."""
    return _opened(content, "the pickle")


# A pickle holds the model's own file, and so is migrated as that is.
for _kind in (Model, TableModel):
    copyreg.pickle(_kind, lambda model: (unpickled, (model.to_bytes(),)))


def predict_to_file(
    sweep: str,
    model: Model,
    data: Sequence[str],
    options: dict[str, Any],
    file: str,
    on_progress: Callable[[str, int, int], None],
) -> str:
    """Return a few sentences on what was read and written."""
    source, schema, answers = model.answer_table(list(data), options)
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


def export_to_file(sweep: str, model: Model, file: str) -> None:
    if ending_of(file) != ".onnx":
        raise InputError(f"--out {file}: the name must end in .onnx.")
    with guarded_output(file, "export", [sweep], is_exported_model), replacing(file) as partial:
        partial.write_bytes(model.to_onnx())
