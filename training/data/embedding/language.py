"""Tells whether an English sentence encoder can read some texts."""

import re
from functools import cache

import pyarrow as pa

from training.core.sampling import sampled_rows
from training.networks.sentence_encoder import SentenceEncoder

MAX_TEXTS = 2000
MAX_CHARACTERS = 1000
MAX_FOREIGN_SHARE = 0.1
"""Up to 5% of English titles look foreign, and from 40% of texts in other languages do."""

_WORD = re.compile(r"[^\W\d_]+")


def can_read(encoder: SentenceEncoder, texts: pa.ChunkedArray) -> bool:
    """A text looks foreign if most of its words are not whole tokens of the encoder."""

    @cache
    def is_known(word: str) -> bool:
        return word.isascii() and encoder.count_tokens(word) == 1

    filled = texts.drop_null()
    sample = filled.take(sampled_rows(len(filled), MAX_TEXTS)).to_pylist()
    each = [_WORD.findall(text[:MAX_CHARACTERS]) for text in sample]
    foreign = sum(2 * sum(map(is_known, words)) < len(words) for words in each)
    return foreign <= MAX_FOREIGN_SHARE * len(sample)
