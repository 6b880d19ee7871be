"""Stops weak trials early. It compares only trials of one condition, method and stage."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from results.tables.parquet import Row
from search_spaces.schema import Pruning

MIN_PEERS = 4


class Pruner:
    """Asynchronous successive halving, by a quantile of the scores at each rung."""

    def __init__(self, pruning: Pruning) -> None:
        self._pruning = pruning
        self._scores: dict[tuple[int, str, str, float], dict[int, float]] = defaultdict(dict)

    def admits(self, trial: int, condition: int, method: str, history: Sequence[Row]) -> bool:
        """Note the trial's scores at the rungs that it has reached; say whether it may go on.

        It is judged once at each rung, even if a restart takes it there again.
        """
        is_admitted = True
        for rung, row in self._rungs_in(history):
            scores = self._scores[condition, method, row["stage"], rung]
            if trial not in scores:
                scores[trial] = row["objective"]
                bar = np.quantile(list(scores.values()), 1 - self._pruning.keep)
                is_admitted &= len(scores) < MIN_PEERS or bool(row["objective"] >= bar)
        return is_admitted

    def _rungs_in(self, history: Sequence[Row]) -> list[tuple[float, Row]]:
        reached: dict[tuple[str, float], Row] = {}
        for row in history:
            for rung in self._pruning.rungs:
                if row["stage_progress"] >= rung:
                    reached.setdefault((row["stage"], rung), row)
        return [
            (rung, row) for (_, rung), row in reached.items() if row.get("objective") is not None
        ]
