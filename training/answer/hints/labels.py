"""The labels that the user has given for a few rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from training.data.prepare.classes import class_names, class_numbers


@dataclass(frozen=True)
class Hints:
    rows: np.ndarray
    """Positions among the training samples."""

    classes: np.ndarray
    """For each of the rows, its label's position in `names`."""

    names: tuple[str, ...]

    @classmethod
    def of(cls, rows: Sequence[int], labels: Sequence[str]) -> "Hints":
        column = pa.chunked_array([labels], pa.string())
        names = class_names(column)
        return cls(np.array(rows, int), class_numbers(column, names), names)

    @property
    def labels(self) -> list[str]:
        return [self.names[number] for number in self.classes]

    def at(self, is_kept: np.ndarray) -> "Hints":
        labels = [self.names[number] for number in self.classes[is_kept]]
        return Hints.of(self.rows[is_kept].tolist(), labels)

    def __add__(self, other: "Hints") -> "Hints":
        return Hints.of([*self.rows, *other.rows], self.labels + other.labels)

    def column(self, samples: int) -> pa.Array:
        """The label or null of each training sample."""
        classes = np.full(samples, -1)
        classes[self.rows] = self.classes
        return pa.array(self.names, pa.string()).take(pa.array(classes, mask=classes < 0))

    def __str__(self) -> str:
        return f"{len(self.rows):,} row(s) with {len(self.names):,} different label(s)"
