"""The spellings of a missing value. Features, texts, labels and hints all use this one list."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from training.data.tables.cells import NUMBER, as_text, one_spelling, share_matching

_SPELLINGS = [
    *("", "?", ".", "na", "n/a", "n.a", "n.a.", "nan", "-nan", "null", "(null)", "<na>", "\\n"),
    *("(blank)", "(missing)", "na_real_", "na_integer_", "na_character_"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"),
]
_WORDS = [
    *("none", "nil", "nat", "nd", "n.d.", "n/d", "k.a.", "missing", "unknown", "undefined"),
    *("not available", "not applicable", "no data"),
]
# Bare punctuation, Stata's .a to .z, and a spreadsheet's errors in any language.
_MARKS = r"^([\pP\pZ−]*|\.[a-z]|#[\pL/]+0?[!?]|#n/?[abdv])$"
_REGIONS = r"^(EU|EMEA|APAC|LATAM|ASIA|SA|US|UK|GB|DE|FR|ZA|BW|CN|JP|BR|AU)$"


class Missing(BaseModel):
    """Spellings are compared in lower case, without the spaces around them."""

    given: list[str] = []
    """From `data.missing`."""
    spellings: list[str] = _SPELLINGS
    words: list[str] = _WORDS
    """Missing among numbers only. Among words, these can be real categories."""

    def without_given(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        text = as_text(cells)
        if not self.given:
            return text
        given = one_spelling(pa.array(self.given)).to_pylist()
        return _without(text, given, compared=one_spelling(text))

    def without_any(self, cells: pa.ChunkedArray, *more: str) -> pa.ChunkedArray:
        return _without(self.without_given(cells), [*self.spellings, *more])

    def among_numbers(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        text = self.without_any(cells, *self.words)
        return pc.if_else(pc.match_substring_regex(text, _MARKS, ignore_case=True), None, text)

    def among_words(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        """Beside codes such as EU or ZA, NA is North America or Namibia."""
        text = self.without_any(cells)
        codes = pc.unique(text).drop_null()
        if share_matching(codes, "^[A-Z]{2,5}$") == 1 and share_matching(codes, _REGIONS):
            return pc.if_else(
                pc.equal(self.without_given(cells), "NA").fill_null(False), "NA", text
            )
        return text

    def among_labels(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        """Labels that differ only in their spaces or Unicode form all get the first spelling."""
        numbers = self.among_numbers(cells)
        different = pc.unique(numbers).drop_null()
        is_numbered = len(different) > 1 and share_matching(different, NUMBER) == 1
        labels = numbers if is_numbered else self.among_words(cells)
        plain = pc.replace_substring_regex(pc.utf8_normalize(labels, "NFKC"), r"\s+|\p{Cf}", " ")
        return labels.take(pc.index_in(plain, plain.combine_chunks()))

    def among_texts(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        return self.without_any(cells, "none", "-")


def _without(
    text: pa.ChunkedArray, spellings: Iterable[str], compared: pa.ChunkedArray | None = None
) -> pa.ChunkedArray:
    lower = pc.utf8_lower(text if compared is None else compared)
    return pc.if_else(pc.is_in(lower, pa.array(map(str.lower, spellings))), None, text)
