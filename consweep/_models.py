"""Opens a sweep's saved model, and writes what it predicts or exports."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from consweep._errors import one_input_error
from results.storage import layout
from results.storage.manifest import Manifest
from results.storage.prediction_file import (
    CLUSTERS,
    LABELS,
    ending_of,
    replacing,
    write_predictions,
)
from results.storage.store import Store
from training.data.prepare.collecting import describe_skipped
from training.data.readers.remote import is_uri, mirror_path
from training.errors import InputError
from training.model import Model
from training.model.export import to_onnx
from training.model.parts import Parts
from training.model.predictor import NO_CLUSTER, open_for, stream
from training.plugins import PluginNotFound

ConditionChoice = int | str | None


def load(out: str | os.PathLike[str], condition: ConditionChoice = None) -> Model:
    """Return the model of the sweep in `out`.

    A sweep with a grid has one for each condition. Choose by number, or as "key=value,key=value".
    """
    return Model(load_parts(out, condition))


def load_parts(out: str | os.PathLike[str], condition: ConditionChoice) -> Parts:
    with one_input_error():
        store = Store(out)
        file = layout.model_file(Manifest.read(store).condition_number(condition))
        if not store.exists(file):
            raise InputError(
                f"{store.path(file)} is missing. A model is saved when its sweep ends with a "
                "usable trial; `consweep show` gives the state, and `consweep run` resumes."
            )
        try:
            return Parts.from_bytes(store.read(file), store.path(file))
        except PluginNotFound as error:
            # Opening a model must never run code that came with it.
            copy = (
                f" If you trust the copy in {store.path(layout.PLUGINS)}, add that to PYTHONPATH."
            )
            raise InputError(f"{error}{copy if store.exists(layout.PLUGINS) else ''}") from None


def predict_to_file(
    parts: Parts,
    data: Sequence[str],
    options: Mapping[str, Any],
    file: str,
    on_progress: Callable[[str, int, int], None],
) -> str:
    """Return a few sentences on what was read and written."""
    source = open_for(parts, list(data), options)
    target = mirror_path(file) if is_uri(file) else Path(file)
    if any(target.exists() and target.samefile(path) for path in source.files):
        raise InputError(f"--out {file} would replace the data. Choose another name.")
    skipped: dict[int, str] = {}
    schema = LABELS if parts.classes else CLUSTERS

    def chunks() -> Iterator[pa.Table]:
        for part in stream(parts, source):
            skipped.update(part.skipped)
            on_progress("Predicting", part.rows[-1] + 1, source.count)
            is_skipped = part.clusters == NO_CLUSTER
            numbers = pa.array(part.clusters, mask=is_skipped)
            columns = [
                source.ids_at(part.rows),
                pa.array(parts.classes).take(numbers) if parts.classes else numbers,
                pa.array(part.probabilities.max(axis=1), mask=is_skipped),
                pa.array(part.outliers == 1, mask=np.isnan(part.outliers)),
            ]
            yield pa.table(columns, schema=schema)

    write_predictions(file, schema, chunks())
    gaps = f" These have no answer: {describe_skipped(source, skipped)}." if skipped else ""
    remarks = [*(f"Note: {n}" for n in source.notes), *(f"Warning: {w}" for w in source.warnings)]
    return "\n".join([*remarks, f"Wrote {source.count:,} row(s) to {file}.{gaps}"])


def export_to_file(parts: Parts, file: str) -> None:
    if ending_of(file) != ".onnx":
        raise InputError(f"--out {file}: the name must end in .onnx.")
    with replacing(file) as partial:
        partial.write_bytes(to_onnx(parts))
