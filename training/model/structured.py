"""The public face of a structured task's model."""

import warnings
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from training.data.prepare.collecting import describe_skipped
from training.errors import InputError
from training.evaluation.structured import StructuredModel
from training.model.predictor import Model, check_some_were_read


class TableModel(Model):
    """A model with any number of answers for each sample, so that `predict` gives a DataFrame."""

    def __init__(self, saved: StructuredModel, product: str) -> None:
        self._saved = saved
        self._product = product

    @property
    def classes(self) -> np.ndarray:
        return np.array(self._saved.classes, dtype=object)

    def predict(self, data: Any) -> Any:
        """Return the rows that `consweep predict` would write."""
        source = self._saved.open(data, {})
        parts = list(self._saved.answers(source))
        skipped = {row: reason for part in parts for row, reason in part.skipped.items()}
        check_some_were_read(source, skipped)
        gaps = [f"Skipped {describe_skipped(source, skipped)}."] if skipped else []
        for warning in (*source.warnings, *gaps):
            warnings.warn(warning, stacklevel=2)
        return pa.concat_tables(part.table for part in parts).to_pandas()

    @property
    def _parts(self) -> NoReturn:  # type: ignore[override]
        """All else that a Model offers needs these."""
        raise InputError(f"A {self._product} has only `predict` and `classes`.")
