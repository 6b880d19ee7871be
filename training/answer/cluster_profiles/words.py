"""The words, or the columns of a sparse matrix, that set each cluster apart."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from training.answer.cluster_profiles.profile import Profile, deviation_of
from training.core.neighbours.exact import adjacency
from training.data.embedding.reduction import word_counter
from training.data.embedding.views import content_in
from training.data.prepare.preprocessing import Preprocessing
from training.data.source import ArrayView, Source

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


def count_profiles(
    source: Source, samples: np.ndarray, prepared: Preprocessing, leaves: np.ndarray, count: int
) -> Iterator[Profile]:
    """One for each embedded view. `leaves` has one of `count` for each of these samples."""
    first_position = prepared.layout.sample_shape[0]
    for each in prepared.embedded:
        content = content_in(source, each.origin)
        if isinstance(content, ArrayView):
            whole = (
                content.sparse
                if content.sparse is not None
                else next(content.chunks(content.count))
            )
            matrix = whole[samples]
            names = content.feature_names or [f"{content.name}[{n}]" for n in range(content.width)]
        else:
            matrix, names = word_presence(content.take(samples).fill_null(""))
        yield count_profile(matrix, names, leaves, count, first_position)
        first_position += len(names)


def count_profile(
    matrix: Any, names: Sequence[str], leaves: np.ndarray, count: int, first_position: int
) -> Profile:
    """`leaves` has one of `count` for each row of the matrix."""
    x, width = csr_array(matrix, dtype=np.float64, copy=True), len(names)
    np.nan_to_num(x.data, copy=False, posinf=0, neginf=0)
    return Profile(
        names=np.array(names, str),
        positions=first_position + np.arange(width),
        deviation=deviation_of(x.sum(axis=0), x.power(2).sum(axis=0), len(leaves)),
        unit=np.ones(width),
        centre=np.zeros(width),
        offset=np.zeros(width),
        is_count=np.ones(width, bool),
        sums=csr_array(adjacency(leaves[:, None], count).T @ x),
    )
