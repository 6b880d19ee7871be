"""Keeps the clusters' numbers, and the user's edits, from one revision to the next."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from training.answer.hints.groups import Groups
from training.clustering.metrics import contingency

MOSTLY = 0.8


def with_edits(
    vote: np.ndarray, previous: np.ndarray, edited: Collection[int], unused: int
) -> np.ndarray:
    """The vote in the previous numbers, in which merged and split clusters keep their rows.

    `unused` is the first number that no cluster has had.
    """
    table = contingency(vote, previous, (vote.max() + 1, unused))
    of_edited = table * np.isin(np.arange(unused), list(edited))
    is_taken = of_edited.sum(axis=1) > MOSTLY * table.sum(axis=1)
    numbers = _matched((table - of_edited) * ~is_taken[:, None], ~is_taken & table.any(axis=1))
    numbers[is_taken] = of_edited[is_taken].argmax(axis=1)
    return np.where(np.isin(previous, list(edited)), previous, numbers[vote])


def numbered_like(groups: Groups, previous: np.ndarray, unused: int) -> Groups:
    """Each group gets the number that most of its rows had, or else a new one."""
    count = max([groups.assignments.max(), *groups.suggestions.values()]) + 1
    table = contingency(groups.assignments, previous, (count, unused))
    is_living = table.sum(axis=1) > 0
    numbers = _matched(table, is_living)
    living = {g: name for g, name in groups.names.items() if g < count and is_living[g]}
    return replace(
        groups,
        assignments=numbers[groups.assignments],
        names={int(numbers[group]): name for group, name in living.items()},
        suggestions={r: int(numbers[g]) for r, g in groups.suggestions.items() if is_living[g]},
    )


def _matched(table: np.ndarray, is_wanted: np.ndarray) -> np.ndarray:
    """For each wanted row of the table, a column of its own or else a number after them all."""
    rows, columns = linear_sum_assignment(table, maximize=True)
    numbers, overlaps = np.full(len(table), -1), table[rows, columns] > 0
    numbers[rows[overlaps]] = columns[overlaps]
    is_new = is_wanted & (numbers < 0)
    numbers[is_new] = table.shape[1] + np.arange(is_new.sum())
    return numbers
