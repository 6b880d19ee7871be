"""Two ways in which well-defined clusters can mean nothing."""

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import cohen_kappa_score, mutual_info_score
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import NearestNeighbors
from sklearn.tree import DecisionTreeClassifier

from training.core.sampling import sampled_rows

MAX_COMPARED_COLUMNS = 300
DEPENDENT = 1.4
"""Shuffled columns give a first principal component this much weaker, or more."""

NEIGHBOURS = 5
STANDARD_ERRORS = 3

MAX_LEVELS = 12
MAX_REPEATED_COLUMNS = 3
REPEATS = 0.85
"""The mutual information with the clusters, as a share of the most that there could be."""

EXPLAINED_SHARE = 0.5
UNRELATED = 0.25
"""Cohen's kappa, when the other columns predict the discrete ones."""

MIN_ROWS = 30


def has_dependent_columns(x: np.ndarray) -> bool:
    """Data whose columns go together is no noise, even if it has no gaps."""
    ranks = rankdata(x[:, sampled_rows(x.shape[1], MAX_COMPARED_COLUMNS)], axis=0)
    ranks = (ranks - ranks.mean(axis=0)) / ranks.std(axis=0).clip(min=1e-9)
    shuffled = np.random.default_rng(0).permuted(ranks, axis=0)
    if np.linalg.norm(ranks, 2) ** 2 > DEPENDENT * np.linalg.norm(shuffled, 2) ** 2:
        return True
    # A curved shape has no correlation, but its rows lie closer together than shuffled ones.
    own, by_chance = _log_spacings(ranks), _log_spacings(shuffled)
    error = np.sqrt((own.var() + by_chance.var()) / len(own))
    return bool(by_chance.mean() - own.mean() > STANDARD_ERRORS * error)


def _log_spacings(x: np.ndarray) -> np.ndarray:
    search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(x) - 1)).fit(x)
    return np.log(search.kneighbors()[0].mean(axis=1) + 0.01)


def repeated_columns(x: np.ndarray, columns: np.ndarray, assignments: np.ndarray) -> list[str]:
    """The few discrete columns that the clusters repeat, if no other column goes with them.

    `columns` has the name of each feature's column, which a category's features share.
    """
    is_discrete = (np.diff(np.sort(x, axis=0), axis=0) > 0).sum(axis=0) < MAX_LEVELS
    whole, levels = _entropy(assignments), {}
    for name in dict.fromkeys(columns[is_discrete].tolist()) if len(x) >= MIN_ROWS else ():
        own = _levels(x[:, columns == name])
        most = min(whole, _entropy(own))
        if own.max() < MAX_LEVELS and mutual_info_score(own, assignments) > max(
            REPEATS * most, 0.05
        ):
            levels[name] = own
    if not 0 < len(levels) <= MAX_REPEATED_COLUMNS:
        return []
    joint, others = _levels(np.column_stack([*levels.values()])), x[:, ~np.isin(columns, [*levels])]
    if mutual_info_score(joint, assignments) < EXPLAINED_SHARE * whole:
        return []
    return [] if others.shape[1] and _kappa(others, joint) > UNRELATED else list(levels)


def _levels(x: np.ndarray) -> np.ndarray:
    return np.unique(x, axis=0, return_inverse=True)[1].ravel()


def _entropy(groups: np.ndarray) -> float:
    return float(mutual_info_score(groups, groups))


def _kappa(x: np.ndarray, groups: np.ndarray) -> float:
    tree = DecisionTreeClassifier(min_samples_leaf=5, max_depth=6, random_state=0)
    folds = np.arange(len(x)) % 3
    splits = [(np.flatnonzero(folds != n), np.flatnonzero(folds == n)) for n in range(3)]
    return float(cohen_kappa_score(groups, cross_val_predict(tree, x, groups, cv=splits)))
