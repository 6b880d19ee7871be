"""Scores stored trials again from their assignments, so that they compare with new ones."""

import math
from collections.abc import Sequence

import pyarrow as pa

from orchestration.inputs.condition_input import ConditionInput
from results.storage.store import Store
from results.tables.parquet import Row, Tables, trial_file
from results.tables.ranking import ranked
from training.selection.objectives import OBJECTIVES, Outcome

CHECKED_TRIALS = 4
ROUNDING = 1e-4


def rescore_trials(store: Store, inputs: Sequence[ConditionInput]) -> int:
    """Return how many scores have changed. A release may have improved the objective."""
    tables, present = Tables(store), store.sizes("assignments")
    rows = tables.read("trials").to_pylist()
    scored = [
        row
        for row in rows
        if row["objective"] is not None and f"assignments/{trial_file(row['trial'])}" in present
    ]
    changed: dict[int, float] = {}
    for number, data in enumerate(inputs):
        changed |= _changed_scores(tables, [r for r in scored if r["condition"] == number], data)
    if changed:
        tables.merge("trials")
        new = (row | {"objective": changed.get(row["trial"], row["objective"])} for row in rows)
        tables.replace("trials", [pa.Table.from_pylist(list(new), tables.schema("trials"))])
    return len(changed)


def _changed_scores(tables: Tables, rows: list[Row], data: ConditionInput) -> dict[int, float]:
    objective = data.objective
    if objective.name not in OBJECTIVES or objective.needs_labels or objective.needs_views:
        return {}

    def changed(rows: list[Row]) -> dict[int, float]:
        found = {}
        for row in rows:
            assignments = tables.read_trial("assignments", row["trial"])["cluster"].to_numpy()
            outcome = Outcome(assignments, data.train.dataset.without_labels, data.clusters, {})
            score = objective.score(outcome)
            if score is not None and not math.isclose(score, row["objective"], abs_tol=ROUNDING):
                found[row["trial"]] = score
        return found

    # A new objective changes nearly every score, so the best few tell whether to score them all.
    return changed(rows) if changed(ranked(rows)[:CHECKED_TRIALS]) else {}
