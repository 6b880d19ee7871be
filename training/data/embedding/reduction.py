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

_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17d3\u3041-\u30ff\u3400-\u9fff"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"  # Indic vowel signs are no \w.
WORD = rf"(?=([{_UNSPACED}]{{2}}|(?<!{_LETTER}){_LETTER}{{2,}}))"
"""Two or more letters or digits. In a script without spaces, each pair of characters."""

SPACED_WORD = r"\b\w\w+\b"


@dataclass(frozen=True)
class Rules:
    word: str = WORD
    evened_width: int = 30
    """How many of the components are found with the columns evened out."""

    only_shared: bool = False
    """Whether, even among few samples, a column that only one of them has is left out."""


@dataclass(frozen=True)
class _Projection:
    """Counts are weighted by TF-IDF. Rows get unit length before and after the projection."""

    kept: np.ndarray
    idf: np.ndarray
    """Empty unless the values are counts."""

    components: np.ndarray

    @classmethod
    def fit(cls, matrix: Any, name: str, rules: Rules) -> "_Projection":
        rows = matrix.shape[0] * MAX_FITTED_VALUES // max(1, matrix.nnz)
        x = _finite(matrix[sampled_rows(matrix.shape[0], rows)])
        holders = np.bincount(x.indices, minlength=x.shape[1])
        least = 2 if rules.only_shared or x.shape[0] >= MIN_ROWS_FOR_RARE_WORDS else 1
        commonest = np.argsort(-holders, kind="stable")[:MAX_KEPT_COLUMNS]
        kept = np.sort(commonest[holders[commonest] >= least])
        if min(len(kept), x.shape[0]) < 2:
            raise InputError(f"The samples of {name} have too little in common to be compared.")
        are_counts = x.data.min() > 0 and not (x.data % 1).any()
        idf = TfidfTransformer().fit(x[:, kept]).idf_ if are_counts else np.empty(0)
        components = _components(_weighted(x[:, kept], idf), rules.evened_width)
        return cls(kept, idf.astype(np.float32), np.ascontiguousarray(components.T, np.float32))

    def __call__(self, kept_columns: Any) -> np.ndarray:
        return normalize(_weighted(_finite(kept_columns), self.idf) @ self.components)


def _components(x: csr_array, evened_width: int) -> np.ndarray:
    """The leading singular vectors, and some more that are found with the columns evened out.

    A common word varies more by chance than a weak topic does, and would take a component itself.
    """
    width = min(REDUCED_WIDTH, *x.shape)
    evened_width = evened_width if width < min(x.shape) else 0
    _, values, plain = randomized_svd(x, width - evened_width, random_state=0)
    if not evened_width:
        return plain
    squares = x.power(2).sum(axis=0)
    weights = (squares + squares.mean()) ** -0.5
    _, own, evened = randomized_svd(csr_array(x * weights), evened_width, random_state=0)
    return np.vstack([plain, evened * weights * values[-1] / max(own[-1], 1e-6 * own[0])])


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
    def fit(cls, view: ArrayView, rules: Rules) -> Self:
        projection, names = _Projection.fit(view.sparse, view.name, rules), view.feature_names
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


def word_counter(pattern: str = WORD, **options: Any) -> CountVectorizer:
    return CountVectorizer(token_pattern=pattern, stop_words="english", dtype=np.float32, **options)


class WordEmbedder(Embedder):
    """For text, beside a sentence encoder or where none can be had."""

    kind = "words"

    def __init__(self, projection: _Projection, words: list[str], pattern: str = WORD) -> None:
        self._projection, self._words, self._pattern = projection, words, pattern
        self.width = projection.components.shape[1]

    @classmethod
    def fit(cls, texts: pa.ChunkedArray, name: str, rules: Rules) -> Self:
        counter = word_counter(rules.word)
        try:
            counts = counter.fit_transform(texts.drop_null().to_pylist())
        except ValueError:
            raise InputError(
                f"'{name}' has no words to count. Leave it out of data.text."
            ) from None
        projection = _Projection.fit(counts, f"'{name}'", rules)
        return cls(
            projection, counter.get_feature_names_out()[projection.kept].tolist(), rules.word
        )

    def features(self, content: pa.ChunkedArray, compute: Compute) -> Iterator[np.ndarray]:
        counter = word_counter(self._pattern, vocabulary=self._words)
        for start in range(0, len(content), CHUNK_ROWS):
            texts = content[start : start + CHUNK_ROWS]
            found = self._projection(counter.transform(texts.fill_null("").to_pylist()))
            yield np.where(texts.is_null().to_numpy()[:, None], np.nan, found)

    def __str__(self) -> str:
        return f"TF-IDF of {len(self._words):,} words, reduced to {self.width} by SVD"

    def portable(self) -> tuple[dict[str, Any], Arrays]:
        return {"words": self._words, "pattern": self._pattern}, vars(self._projection)

    @classmethod
    def restore(cls, spec: dict[str, Any], arrays: Arrays) -> Self:
        return cls(_Projection(**arrays), **spec)
