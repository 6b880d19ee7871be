"""A few known labels, and how likely each clustering makes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.optimize import linear_sum_assignment

from training.clustering.metrics import contingency
from training.data.prepare.classes import class_names, class_numbers

LOG_ODDS_OF_A_HIT = 1.5


@dataclass(frozen=True)
class Hints:
    rows: np.ndarray
    """Positions among the training samples."""

    classes: np.ndarray
    """For each of the rows, its label's position in `names`."""

    names: tuple[str, ...]

    @classmethod
    def of(cls, rows: Sequence[int], labels: pa.ChunkedArray) -> "Hints":
        names = class_names(labels)
        return cls(np.array(rows), class_numbers(labels, names), names)

    def hits(self, clusters: np.ndarray) -> int:
        """How many hints the rows' clusters agree with, if each label has a cluster of its own."""
        table = self._table(clusters, clusters.max() + 1)
        return table[linear_sum_assignment(table, maximize=True)].sum()

    def log_likelihood(self, clusters: np.ndarray) -> float:
        return LOG_ODDS_OF_A_HIT * self.hits(clusters)

    def names_of_clusters(self, assignments: np.ndarray, count: int) -> list[str | None]:
        """The commonest hint in each cluster. A tie goes to a label that no other cluster has."""
        table = self._table(assignments[self.rows], count)
        votes = table.astype(float)
        votes[linear_sum_assignment(table, maximize=True)] += 0.5
        return [self.names[votes[n].argmax()] if table[n].any() else None for n in range(count)]

    def column(self, samples: int) -> pa.Array:
        """The label or null of each training sample."""
        classes = np.full(samples, -1)
        classes[self.rows] = self.classes
        return pa.array(self.names, pa.string()).take(pa.array(classes, mask=classes < 0))

    def _table(self, clusters: np.ndarray, count: int) -> np.ndarray:
        return contingency(clusters, self.classes, (count, len(self.names)))

    def __str__(self) -> str:
        return f"{len(self.rows):,} row(s) with {len(self.names):,} different label(s)"
