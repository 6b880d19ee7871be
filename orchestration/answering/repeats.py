"""Sums up the winner's repeats."""

import numpy as np

from results.tables.parquet import Row
from results.tables.schemas import SCORES


def spread(repeats: list[Row], own_scores: tuple[str, ...] = ()) -> list[Row]:
    """One row with the mean and the standard deviation of each score, if there are repeats."""
    if not repeats:
        return []
    row: Row = {"answer": "repeats"}
    for score in (*SCORES, *own_scores):
        if values := [repeat[score] for repeat in repeats if repeat.get(score) is not None]:
            row[score] = np.mean(values)
            row[f"{score}_std"] = np.std(values, ddof=1) if len(values) > 1 else None
    by_class = zip(*(repeat.get("class_recall") or [] for repeat in repeats), strict=True)
    row["class_recall"] = [None if None in each else np.mean(each) for each in by_class] or None
    return [row]
