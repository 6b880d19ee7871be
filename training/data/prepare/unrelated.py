"""Finds columns that say nothing about the rest of the data.

The gap between a category's values is wider than any between real groups, so clusters would follow
it. A column beside a text counts as much as the whole text, and would do the same.
"""

import numpy as np
from scipy.stats import norm, rankdata

from training.core.sampling import sampled_rows

MAX_ROWS = 2000
MAX_COLUMNS = 100
"""More are pixels or counts, of which some have two values by chance."""

MAX_SUSPECTS = 12
"""More discrete columns than this are the data itself, as a questionnaire's are."""

FALSE_ALARMS = 0.01
MIN_CORRELATION = 0.1


def unrelated_features(
    x: np.ndarray, columns: np.ndarray, is_embedded: np.ndarray, varies: np.ndarray
) -> np.ndarray:
    """Mark the features of the discrete columns that correlate with no other column.

    `columns` names each feature's column. Beside an embedding, all columns are tested.
    """
    is_unrelated = np.zeros(len(columns), bool)
    if len(np.unique(columns[~is_embedded])) not in range(1, MAX_COLUMNS + 1):
        return is_unrelated
    sample = x[sampled_rows(len(x), MAX_ROWS)]
    is_two_valued = (np.diff(np.sort(sample, axis=0), axis=0) > 0).sum(axis=0) <= 1
    is_suspect = varies & (~is_embedded if is_embedded.any() else is_two_valued)
    suspects = np.unique(columns[is_suspect])
    if is_suspect[varies].all() or not 0 < len(suspects) <= MAX_SUSPECTS:
        return is_unrelated
    ranks = rankdata(sample, axis=0, nan_policy="omit")
    ranks = np.nan_to_num(ranks - (1 + np.isfinite(sample).sum(axis=0)) / 2)
    ranks /= np.linalg.norm(ranks, axis=0).clip(min=1e-9)
    for column in suspects:
        is_own = columns == column
        correlations = abs(ranks[:, is_own].T @ ranks[:, ~is_own])
        if is_suspect[is_own & varies].all():
            by_chance = norm.isf(FALSE_ALARMS / 2 / correlations.size) / np.sqrt(len(sample))
            is_unrelated[is_own] = correlations.max() < max(by_chance, MIN_CORRELATION)
    return is_unrelated
