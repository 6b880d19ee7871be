"""Where there are hints, they steer the search and the pruning beside the objective."""

from dataclasses import dataclass

import numpy as np

from results.tables.parquet import Row
from training.answer.hints.labels import Hints
from training.clustering.consensus import agreement_of
from training.core.sampling import sampled_rows

MAX_HINTS = 2000
PRIOR_HINTS = 100
"""The objective counts for as much as so many hints."""


@dataclass(frozen=True)
class Steering:
    hints: tuple[tuple[int, int], ...] = ()
    """Each one's sample and class."""

    @classmethod
    def of(cls, hints: Hints | None) -> "Steering":
        if hints is None or len(hints.names) < 2:
            return cls()
        pairs = np.column_stack([hints.rows, hints.classes])
        return cls(tuple(map(tuple, pairs[sampled_rows(len(pairs), MAX_HINTS)].tolist())))

    def hint_acc(self, assignments: np.ndarray) -> float:
        rows, classes = np.transpose(self.hints)
        return agreement_of(assignments[rows], classes)

    def steered(self, row: Row) -> Row:
        """With the score to go by as its objective. A row from before the hints has none."""
        if not self.hints or row.get("objective") is None:
            return row
        if row.get("hint_acc") is None:
            return row | {"objective": None}
        share = len(self.hints) / (len(self.hints) + PRIOR_HINTS)
        return row | {"objective": share * row["hint_acc"] + (1 - share) * row["objective"]}
