"""The public face of a structured task's model."""

import warnings
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from training.answer.answers import AnswerTable
from training.answer.predictor import Model, check_some_were_read
from training.answer.structure import StructuredModel
from training.core.errors import InputError
from training.data.prepare.collecting import describe_skipped


class TableModel(Model):
    """A model with any number of answers for each sample, so that `predict` gives a DataFrame."""

    def __init__(self, saved: StructuredModel, product: str) -> None:
        self._saved = saved
        self.product = product

    @property
    def classes(self) -> np.ndarray:
        return np.array(self._saved.classes, dtype=object)

    def predict(self, data: Any) -> Any:
        """Return the rows that `consweep predict` would write."""
        source, _, answers = self.answer_table(data, {})
        parts = list(answers)
        skipped = {row: reason for part in parts for row, reason in part.skipped.items()}
        check_some_were_read(source, skipped)
        gaps = [f"Skipped {describe_skipped(source, skipped)}."] if skipped else []
        for warning in (*source.warnings, *gaps):
            warnings.warn(warning, stacklevel=2)
        return pa.concat_tables(part.table for part in parts).to_pandas()

    def to_bytes(self) -> bytes:
        return self._saved.to_bytes()

    def to_onnx(self) -> bytes:
        raise InputError(f"A {self.product} cannot be exported to ONNX. Use `consweep predict`.")

    def answer_table(self, data: Any, options: dict[str, Any]) -> AnswerTable:
        source = self._saved.open(data, options)
        return AnswerTable(source, self._saved.schema, self._saved.answers(source))

    @property
    def _parts(self) -> NoReturn:  # type: ignore[override]
        """All else that a Model offers needs these."""
        raise InputError(f"A {self.product} has only `predict` and `classes`.")
