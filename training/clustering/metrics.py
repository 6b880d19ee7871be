"""Measures of a clustering: against labels, against other clusterings, and of its sizes."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import entr
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from training.core.dataset import UNLABELLED

Scores = dict[str, Any]

LABEL_METRICS = ("acc", "balanced_acc", "nmi", "ari")
END_SHARE = 0.3
"""Of the classes, this share is the head and as many are the tail."""

MAX_PAIRS = 512
MAX_TABLE_CELLS = 2**23


def contingency(first: np.ndarray, second: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Count the samples in each pair of groups."""
    cells = first.astype(np.int64) * shape[1] + second
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def label_scores(
    assignments: np.ndarray,
    labels: np.ndarray | None,
    class_sizes: np.ndarray | None = None,
    *,
    classes: bool = False,
) -> Scores:
    """Score the labelled samples. `class_sizes` are those of the training data.

    Clusters are matched one to one to the classes, unless the assignments are `classes` already.
    """
    if labels is None or not (known := labels != UNLABELLED).any():
        return {}
    assignments, labels = assignments[known], labels[known]
    sizes = np.bincount(labels) if class_sizes is None else class_sizes
    table = contingency(labels, assignments, (len(sizes), max(assignments.max() + 1, len(sizes))))
    counts = table.sum(axis=1)
    hits = table.diagonal() if classes else _matched_hits(table)
    recalls = np.divide(hits, counts, out=np.full(len(sizes), np.nan), where=counts > 0)
    return {
        "acc": float(hits.sum() / len(labels)),
        "balanced_acc": float(np.nanmean(recalls)),
        "nmi": float(normalized_mutual_info_score(labels, assignments)),
        "ari": float(adjusted_rand_score(labels, assignments)),
        "purity": float(table.max(axis=0).sum() / len(labels)),
        **{
            f"{name}_acc": float(hits[group].sum() / counts[group].sum())
            for name, group in _head_medium_tail(sizes).items()
            if counts[group].any()
        },
        "class_recall": [None if np.isnan(recall) else float(recall) for recall in recalls],
    }


def _matched_hits(table: np.ndarray) -> np.ndarray:
    recalls = table / table.sum(axis=1, keepdims=True).clip(min=1)
    # Recall settles ties, or balanced ACC would depend on how the clusters are numbered.
    return table[linear_sum_assignment(table + recalls / (len(table) + 1), maximize=True)]


def _head_medium_tail(class_sizes: np.ndarray) -> dict[str, np.ndarray]:
    by_size = np.argsort(-class_sizes, kind="stable")
    end = max(1, int(END_SHARE * len(by_size) + 1e-9))
    return {"head": by_size[:end], "medium": by_size[end:-end], "tail": by_size[-end:]}


def pairwise_nmi(clusterings: np.ndarray, clusters: int, seed: int) -> np.ndarray:
    """Return the NMI of pairs of rows of `clusterings`: of all pairs, or a sample of many.

    A pair that puts every sample in one cluster scores 0, so that collapse does not look good.
    """
    first, second = np.triu_indices(len(clusterings), k=1)
    count = max(1, min(MAX_PAIRS, MAX_TABLE_CELLS // clusters**2))
    chosen = np.random.default_rng(seed).choice(len(first), min(count, len(first)), replace=False)
    rows = clusterings[first[chosen]] + clusters * np.arange(len(chosen))[:, None]
    shape = (len(chosen) * clusters, clusters)
    tables = contingency(rows.ravel(), clusterings[second[chosen]].ravel(), shape)
    joint = tables.reshape(-1, clusters, clusters) / clusterings.shape[1]
    entropies = entr(joint.sum(axis=1)).sum(axis=1) + entr(joint.sum(axis=2)).sum(axis=1)
    mutual = entropies - entr(joint).sum(axis=(1, 2))
    return np.divide(2 * mutual, entropies, out=np.zeros(len(chosen)), where=entropies > 1e-12)


def size_scores(assignments: np.ndarray, clusters: int) -> Scores:
    """The entropy is 1 for equal sizes, and 0 for a single cluster."""
    shares = np.bincount(assignments, minlength=clusters) / len(assignments)
    return {
        "empty_clusters": int((shares == 0).sum()),
        "size_entropy": float(entr(shares).sum() / np.log(len(shares))),
        "recovered_ratio": float(shares.min() / shares.max()),
    }


def living_size_scores(assignments: np.ndarray) -> Scores:
    """For an answer that the user has changed, in which some numbers are no longer in use."""
    numbers, compact = np.unique(assignments, return_inverse=True)
    return size_scores(compact, max(len(numbers), 2)) | {"empty_clusters": 0, "collapsed": False}


def adjusted_rand(one: np.ndarray, other: np.ndarray) -> float:
    """As scikit-learn's, whose checks take most of its time on a few thousand rows."""
    table = contingency(one, other, (one.max() + 1, other.max() + 1)).astype(float)
    both, first, second, every = (
        (each * (each - 1)).sum() for each in (table, table.sum(0), table.sum(1), table.sum())
    )
    chance = first * second / max(every, 1)
    return float((both - chance) / room) if (room := (first + second) / 2 - chance) else 1.0
