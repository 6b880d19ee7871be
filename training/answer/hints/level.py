"""Where the number of clusters is open, the hints help to choose it."""

from collections.abc import Iterable, Sequence

import numpy as np

from training.answer.hints.labels import Hints
from training.answer.leaves import Features, Leaves, leaf_centres, nearest_leaves
from training.answer.tree import Merges
from training.clustering.metrics import adjusted_rand
from training.clustering.structure import Evidence

PRIOR_HINTS = 10
"""The evidence without labels counts for as much as so many hints."""

SPARE = 3
MARGIN = 0.02
"""The trials' own number of clusters stands, unless another scores this much better.

A number that persists in the tree gains up to as much.
"""


def level_for(
    hints: Hints,
    vote: np.ndarray,
    features: Features,
    neighbours: np.ndarray,
    clusterings: Iterable[np.ndarray],
    evidence: Sequence[Evidence],
) -> np.ndarray:
    """The cut of the vote's tree that best fits the hints and the evidence together."""
    centres, owners = leaf_centres(features, vote)
    leaf_of_row = nearest_leaves(features, vote, centres, owners)
    leaves = Leaves.of(leaf_of_row, neighbours, centres, clusterings)
    living, places = np.unique(leaf_of_row, return_inverse=True)
    merges, own = Merges.of(leaves.links, living, [owners]), len(np.unique(vote))
    counts, supports = np.transpose([(each.clusters, each.support) for each in evidence])
    pairs = len(hints.rows) - len(hints.names)  # A label's first hint says nothing of the level.

    def score(count: int) -> float:
        fit = adjusted_rand(merges.cut(count)[places[hints.rows]], hints.classes)
        total = pairs * fit + PRIOR_HINTS * np.interp(count, counts, supports)
        gap = min(merges.gap(count), 1) if 1 < count < len(living) else 0
        return total / (pairs + PRIOR_HINTS) + MARGIN * ((count == own) + gap)

    # More labels than any number that was weighed raise it.
    tried = {*counts.astype(int).tolist(), *range(len(hints.names), len(hints.names) + SPARE + 1)}
    allowed = sorted(count for count in tried if len(hints.names) <= count <= len(living))
    best = max([own, *allowed], key=score) if len(hints.names) > 1 else own
    return vote if best == own else merges.cut(best)[places]
