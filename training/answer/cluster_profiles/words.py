"""The words, or the columns of a sparse matrix, that set each cluster apart."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from training.answer.cluster_profiles.features import FEATURES_PER_CLUSTER
from training.core.neighbours.exact import adjacency
from training.data.embedding.reduction import word_counter

MAX_WORDS = 100_000
MAX_CHARACTERS = 5000


def word_presence(texts: pa.ChunkedArray) -> tuple[Any, list[str]]:
    """Whether each text has each word, and the words in quotes."""
    counter = word_counter(binary=True, max_features=MAX_WORDS)
    try:
        found = counter.fit_transform((text or "")[:MAX_CHARACTERS] for text in texts.to_pylist())
    except ValueError:  # There is no word.
        return csr_array((len(texts), 0)), []
    return found, [f"“{word}”" for word in counter.get_feature_names_out()]


def telling_columns(
    matrix: Any, names: Sequence[str], assignments: np.ndarray, first_position: int
) -> Iterator[dict[str, Any]]:
    """Rows of the `features` table. Only what a cluster has more of says anything here."""
    x, sizes = csr_array(matrix, dtype=np.float64, copy=True), np.bincount(assignments)
    np.nan_to_num(x.data, copy=False, posinf=0, neginf=0)
    sums = csr_array(adjacency(assignments[:, None], len(sizes)).T @ x)
    total, count = x.sum(axis=0), len(assignments)
    deviation = np.sqrt((x.power(2).sum(axis=0) / count - (total / count) ** 2).clip(min=1e-24))
    for cluster in np.flatnonzero((sizes > 0) & (sizes < count)):
        own = sums[[cluster]].toarray()[0]
        inside, outside = own / sizes[cluster], (total - own) / (count - sizes[cluster])
        gaps = (inside - outside) / deviation
        for n in np.argsort(-gaps, kind="stable")[:FEATURES_PER_CLUSTER]:
            if gaps[n] > 0:
                yield {
                    "cluster": cluster,
                    "position": first_position + n,
                    "feature": names[n],
                    "mean": inside[n],
                    "mean_elsewhere": outside[n],
                    "difference": gaps[n],
                }
