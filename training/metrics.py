"""Measures of a clustering: against labels, against other clusterings, and of its sizes."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import entr
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from training.data.dataset import UNLABELLED

LABEL_METRICS = ("acc", "balanced_acc", "nmi", "ari")
MOST_PAIRS = 512
MOST_TABLE_CELLS = 2**23
COLLAPSED_SHARE = 0.99


def contingency(first: np.ndarray, second: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Count the samples in each pair of groups."""
    cells = first.astype(np.int64) * shape[1] + second
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def label_scores(assignments: np.ndarray, labels: np.ndarray | None) -> dict[str, float]:
    """Score the labelled samples. ACC and balanced ACC share the best one-to-one matching."""
    if labels is None or not (known := labels != UNLABELLED).any():
        return {}
    assignments, labels = assignments[known], np.unique(labels[known], return_inverse=True)[1]
    table = contingency(labels, assignments, (labels.max() + 1, assignments.max() + 1))
    recalls = table / table.sum(axis=1, keepdims=True)
    # Recall settles ties, or balanced ACC would depend on how the clusters are numbered.
    matched = linear_sum_assignment(table + recalls / (len(table) + 1), maximize=True)
    return {
        "acc": float(table[matched].sum() / len(labels)),
        "balanced_acc": float(recalls[matched].sum() / len(table)),
        "nmi": float(normalized_mutual_info_score(labels, assignments)),
        "ari": float(adjusted_rand_score(labels, assignments)),
    }


def pairwise_nmi(clusterings: np.ndarray, clusters: int, seed: int) -> np.ndarray:
    """Return the NMI of pairs of rows of `clusterings`: of all pairs, or a sample of many.

    A pair that puts every sample in one cluster scores 0, so that collapse does not look good.
    """
    first, second = np.triu_indices(len(clusterings), k=1)
    count = max(1, min(MOST_PAIRS, MOST_TABLE_CELLS // clusters**2))
    chosen = np.random.default_rng(seed).choice(len(first), min(count, len(first)), replace=False)
    rows = clusterings[first[chosen]] + clusters * np.arange(len(chosen))[:, None]
    shape = (len(chosen) * clusters, clusters)
    tables = contingency(rows.ravel(), clusterings[second[chosen]].ravel(), shape)
    joint = tables.reshape(-1, clusters, clusters) / clusterings.shape[1]
    entropies = entr(joint.sum(axis=1)).sum(axis=1) + entr(joint.sum(axis=2)).sum(axis=1)
    mutual = entropies - entr(joint).sum(axis=(1, 2))
    return np.divide(2 * mutual, entropies, out=np.zeros(len(chosen)), where=entropies > 1e-12)


class ClusterSizes:
    """How the samples are spread over the clusters."""

    def __init__(self, assignments: np.ndarray, clusters: int) -> None:
        self.shares = np.bincount(assignments, minlength=clusters) / len(assignments)

    @property
    def empty(self) -> int:
        return int((self.shares == 0).sum())

    @property
    def entropy(self) -> float:
        """1 for equal sizes, 0 for a single cluster."""
        return float(entr(self.shares).sum() / np.log(len(self.shares)))

    @property
    def collapsed(self) -> bool:
        """Most clusters are empty, or one holds nearly everything."""
        return bool(self.empty > len(self.shares) / 2 or self.shares.max() >= COLLAPSED_SHARE)

    def columns(self) -> dict[str, float]:
        return {
            "empty_clusters": self.empty,
            "size_entropy": self.entropy,
            "collapsed": self.collapsed,
        }
