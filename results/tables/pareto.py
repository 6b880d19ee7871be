"""The trials that no other trial beats on all of several objectives."""

from collections.abc import Iterable, Mapping

import numpy as np

from results.storage.manifest import Direction
from results.tables.parquet import Row
from results.tables.ranking import candidates


def pareto_front(trials: Iterable[Row], further: Mapping[str, Direction]) -> list[Row]:
    """Of one condition, best first. `further` are the columns beside `objective`."""
    rows = [row for row in candidates(trials) if all(row[name] is not None for name in further)]
    signs = [1, *(-1 if direction == "minimize" else 1 for direction in further.values())]
    gains = np.array([[row[name] for name in ("objective", *further)] for row in rows])
    gains = gains.reshape(len(rows), len(signs)) * signs
    is_beaten = (((gains >= own).all(axis=1) & (gains > own).any(axis=1)).any() for own in gains)
    return [row for row, beaten in zip(rows, is_beaten, strict=True) if not beaten]
