"""Latent semantic analysis, of a sparse matrix or of texts' word counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from training.core.errors import InputError
from training.core.sampling import sampled_rows
from training.data.embedding.embedder import Arrays, Compute, Embedder
from training.data.limits import REDUCED_WIDTH
from training.data.schema import SchemaMismatch
from training.data.source import ArrayView
from training.data.subsets import with_features

MAX_KEPT_COLUMNS = 100_000
MAX_FITTED_VALUES = 50_000_000
"""That are not 0. Of more, a sample of the rows is fitted."""

MIN_ROWS_FOR_RARE_WORDS = 100
CHUNK_ROWS = 8192


@dataclass(frozen=True)
class _Projection:
    """Counts are weighted by TF-IDF. Rows get unit length before and after the projection."""

    kept: np.ndarray
    idf: np.ndarray
    """Empty unless the values are counts."""

    components: np.ndarray

    @classmethod
    def fit(cls, matrix: Any, name: str) -> "_Projection":
        rows = matrix.shape[0] * MAX_FITTED_VALUES // max(1, matrix.nnz)
        x = _finite(matrix[sampled_rows(matrix.shape[0], rows)])
        holders = np.bincount(x.indices, minlength=x.shape[1])
        least = 2 if x.shape[0] >= MIN_ROWS_FOR_RARE_WORDS else 1
        commonest = np.argsort(-holders, kind="stable")[:MAX_KEPT_COLUMNS]
        kept = np.sort(commonest[holders[commonest] >= least])
        if min(len(kept), x.shape[0]) < 2:
            raise InputError(f"The samples of {name} have too little in common to be compared.")
        are_counts = x.data.min() > 0 and not (x.data % 1).any()
        idf = TfidfTransformer().fit(x[:, kept]).idf_ if are_counts else np.empty(0)
        weighted = _weighted(x[:, kept], idf)
        _, _, components = randomized_svd(
            weighted, min(REDUCED_WIDTH, *weighted.shape), random_state=0
        )
        return cls(kept, idf.astype(np.float32), np.ascontiguousarray(components.T, np.float32))

    def __call__(self, kept_columns: Any) -> np.ndarray:
        return normalize(_weighted(_finite(kept_columns), self.idf) @ self.components)


def _finite(matrix: Any) -> csr_array:
    x = csr_array(matrix, dtype=np.float32, copy=True)
    x.sum_duplicates()
    np.nan_to_num(x.data, copy=False, posinf=0, neginf=0)
    x.eliminate_zeros()
    return x


def _weighted(x: csr_array, idf: np.ndarray) -> csr_array:
    if len(idf):
        x.data = (np.log1p(x.data.clip(min=0)) * idf[x.indices]).astype(np.float32)
    return normalize(x)


class SparseEmbedder(Embedder):
    kind = "sparse"

    def __init__(self, projection: _Projection, columns: int, names: Sequence[str] | None) -> None:
        """`names` are those of the kept columns."""
        self._projection, self.matrix_width, self._names = projection, columns, names
        self.width = projection.components.shape[1]

    @classmethod
    def fit(cls, view: ArrayView) -> Self:
        projection, names = _Projection.fit(view.sparse, view.name), view.feature_names
        return cls(projection, view.width, names and [names[n] for n in projection.kept])

    def features(self, content: ArrayView, compute: Compute) -> Iterator[np.ndarray]:
        kept: Any = self._projection.kept
        if self._names and content.feature_names:
            content, kept = with_features(content, self._names), slice(None)
        elif content.width != self.matrix_width:
            raise SchemaMismatch(
                f"{content.name} has {content.width:,} features, but the model needs "
                f"{self.matrix_width:,}."
            )
        if content.sparse is None:
            parts = map(csr_array, content.chunks(max(1, 2**21 // content.width)))
        else:
            starts = range(0, content.count, CHUNK_ROWS)
            parts = map(content.sparse.__getitem__, (slice(n, n + CHUNK_ROWS) for n in starts))
        return (self._projection(part[:, kept]) for part in parts)

    def __str__(self) -> str:
        how = "weighted by TF-IDF and " if len(self._projection.idf) else ""
        used = f"{len(self._projection.kept):,} of {self.matrix_width:,} sparse features"
        return f"{used}, {how}reduced to {self.width} by SVD"

    def portable(self) -> tuple[dict[str, Any], Arrays]:
        return {"columns": self.matrix_width, "names": self._names}, vars(self._projection)

    @classmethod
    def restore(cls, spec: dict[str, Any], arrays: Arrays) -> Self:
        return cls(_Projection(**arrays), **spec)


def word_counter(**options: Any) -> CountVectorizer:
    return CountVectorizer(stop_words="english", dtype=np.float32, **options)


class WordEmbedder(Embedder):
    """For text, where no sentence encoder can be had."""

    kind = "words"

    def __init__(self, projection: _Projection, words: list[str]) -> None:
        self._projection, self._words = projection, words
        self.width = projection.components.shape[1]

    @classmethod
    def fit(cls, texts: pa.ChunkedArray, name: str) -> Self:
        counter = word_counter()
        try:
            counts = counter.fit_transform(texts.drop_null().to_pylist())
        except ValueError:
            raise InputError(
                f"'{name}' has no words to count. Leave it out of data.text."
            ) from None
        projection = _Projection.fit(counts, f"'{name}'")
        return cls(projection, counter.get_feature_names_out()[projection.kept].tolist())

    def features(self, content: pa.ChunkedArray, compute: Compute) -> Iterator[np.ndarray]:
        counter = word_counter(vocabulary=self._words)
        for start in range(0, len(content), CHUNK_ROWS):
            texts = content[start : start + CHUNK_ROWS]
            found = self._projection(counter.transform(texts.fill_null("").to_pylist()))
            yield np.where(texts.is_null().to_numpy()[:, None], np.nan, found)

    def __str__(self) -> str:
        return f"TF-IDF of {len(self._words):,} words, reduced to {self.width} by SVD"

    def portable(self) -> tuple[dict[str, Any], Arrays]:
        return {"words": self._words}, vars(self._projection)

    @classmethod
    def restore(cls, spec: dict[str, Any], arrays: Arrays) -> Self:
        return cls(_Projection(**arrays), **spec)
