"""Weighs the numbers of clusters, by how likely each quick clustering is to be the right one."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from training.clustering.consensus import agreement_of
from training.clustering.metrics import adjusted_rand
from training.clustering.structure import Evidence
from training.core.dataset import Dataset
from training.selection.validity.accuracy import estimator_for
from training.selection.validity.estimator import fitted
from training.selection.validity.levels import Levels, Signs

TEMPERATURE = 0.15
MIN_CHANCE = 0.005
GOOD_MARGIN = 0.4
"""Another number is good too if its best logit is within this of the best of all."""

DISTINCT_RATIO = 1.3
MAX_GOOD = 4
CLEAN_LEAK, HEAVY_LEAK = 0.05, 0.25
CLEAN_BONUS = 0.5


def weigh_counts(dataset: Dataset, counts: range, seed: int) -> list[Evidence]:
    """Empty if too few rows differ. A count's support is the ARI that is expected of it."""
    sizes, cuts, signs = Levels(dataset, counts, seed).measured()
    if not cuts:
        return []
    logits = fitted(f"ari, {estimator_for(dataset)}").logit(signs)
    logits += CLEAN_BONUS * _is_last_clean_cut(signs)
    # A count on which the methods disagree has more clusterings, but is no likelier for that.
    chances = softmax(logits / TEMPERATURE - np.log(np.bincount(sizes)[sizes]))
    likely = np.flatnonzero(chances >= min(MIN_CHANCE, chances.max()))
    weights = chances[likely] / chances[likely].sum()
    expected = np.array([weights @ [adjusted_rand(cut, cuts[n]) for n in likely] for cut in cuts])
    good, evidence = _good_counts(sizes, logits, int(sizes[expected.argmax()])), []
    for count in np.unique(sizes).tolist():
        best = max(np.flatnonzero(sizes == count), key=expected.__getitem__)
        certainty = None
        if count in good:
            alike = (1 if sizes[n] == count else agreement_of(cuts[best], cuts[n]) for n in likely)
            certainty = float(weights @ list(alike))
        evidence.append(
            Evidence(count, None, None, float(expected[best]), certainty, count in good)
        )
    return evidence


def _is_last_clean_cut(signs: Signs) -> np.ndarray:
    """If hardly an edge leaves some groups, and every finer cut leaks, those cut at random."""
    is_clean = (signs["fused_worst_leak"] < np.log(CLEAN_LEAK)) & (signs["size_entropy"] > 0.5)
    return is_clean & (-signs["finer_fused_worst_leak"] > np.log(HEAVY_LEAK))


def _good_counts(sizes: np.ndarray, logits: np.ndarray, chosen: int) -> Sequence[int]:
    good = [chosen]
    for n in np.argsort(-logits)[: (logits > logits.max() - GOOD_MARGIN).sum()]:
        if all(max(sizes[n] / other, other / sizes[n]) >= DISTINCT_RATIO for other in good):
            good.append(int(sizes[n]))
    return good[:MAX_GOOD]
