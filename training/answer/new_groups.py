"""Finds groups of new rows among which hardly any old row lies."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.stats import binom
from sklearn.neighbors import NearestNeighbors

from training.core.dataset import USUAL_NEIGHBOURS
from training.core.neighbours.exact import adjacency

NO_GROUP = -1
MIN_ROWS = 6
CORE = 0.12
"""How far a core row's share of new neighbours is from the usual share, on the way to all."""

JOINING_SHARE = 0.2
GROWING_ROUNDS = 2
SIGNIFICANCE = 1e-5
"""A group is one of very many that could be picked, so it must be this unlikely by chance."""

STRANGE = 0.75
"""The median strangeness of a group, above which it is of a new kind."""


def new_groups(neighbours: np.ndarray, strangeness: np.ndarray) -> np.ndarray:
    """Return each new row's group, the largest first, or NO_GROUP.

    `neighbours` is the graph of some old rows and then the new ones, whose `strangeness` is given.
    """
    near = adjacency(neighbours[:, :USUAL_NEIGHBOURS])
    walk, is_new = (
        near / near[[0]].sum(),
        np.arange(len(neighbours)) >= len(neighbours) - len(strangeness),
    )
    usual = is_new.mean()
    is_core = is_new & (walk @ (walk @ is_new) > usual + CORE * (1 - usual))
    cores = np.flatnonzero(is_core)
    _, pieces = connected_components(near.multiply(near.T)[cores][:, cores], directed=False)
    groups, sizes = np.full(len(is_new), NO_GROUP), np.bincount(pieces)
    for piece in np.argsort(-sizes, kind="stable")[: (sizes >= MIN_ROWS).sum()]:
        members = np.isin(np.arange(len(is_new)), cores[pieces == piece])
        if (groups[members] != NO_GROUP).mean() > 0.5:
            continue
        for _ in range(GROWING_ROUNDS):
            members = members | (is_new & (walk @ members >= JOINING_SHARE))
        members &= groups == NO_GROUP
        count, among = members.sum(), (walk @ members >= JOINING_SHARE)[~is_new].sum()
        is_crowded = binom.sf(count - 1, count + among, usual) < SIGNIFICANCE
        # Where an old cluster has only grown, its new rows are as near to old ones as those are.
        if is_crowded and np.median(strangeness[members[is_new]]) > STRANGE:
            groups[members] = groups.max() + 1
    return groups[is_new]


def strangeness_of(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """Each new row's local outlier factor, as the share of the old rows that have a lower one."""
    search = NearestNeighbors(n_neighbors=min(USUAL_NEIGHBOURS, len(old) - 1)).fit(old)
    (own, near_old), (distances, near_new) = search.kneighbors(), search.kneighbors(new)
    spacing = own.mean(axis=1) + 1e-9
    of_old = spacing / spacing[near_old].mean(axis=1)
    of_new = distances.mean(axis=1) / spacing[near_new].mean(axis=1)
    return np.searchsorted(np.sort(of_old), of_new) / len(old)
