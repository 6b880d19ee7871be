"""Reads numbers as people write them: with currency, units, separators and brackets."""

import contextlib
import re
import unicodedata
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.data.missing import Missing
from training.data.tables.cells import as_floats, as_mask, is_numeric, matching, surveyed

QUICK_LOOK = 100
MANY_DIFFERENT = 1000
MIN_DIFFERENT = 10
"""So many different numbers among a few words make a column of numbers, however rare they are."""

_DASHES = "[−–—‒‑]"  # noqa: RUF001
_CURRENCY = (
    r"[A-Z]{0,3}[$€£¥₹₩₽₺₪₫₱฿₦₴¢]|Rs\.?|Rp|RM|kr\.?|zł|"
    "USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|NZD|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|RUB|TRY|ZAR|KRW|"
    "SGD|HKD|AED|SAR|ILS|IDR|MYR|THB|PHP|VND|NGN|KES|EGP|PKR|ARS|CLP|COP"
)
_LETTERS = "A-Za-zµμΩÀ-žА-я円元"
_UNIT = rf"[{_LETTERS}$€£¥₹₩₽₺₪₫%‰°][{_LETTERS}$%/°.·^]{{0,11}}(?:-?[123])?"
# The syntax that Python and Arrow have in common.
_NUMBER = (
    rf"^(?P<bound>[<>≤≥]=?)? ?(?P<sign>[-+(])? ?(?P<currency>{_CURRENCY})? ?(?P<inner_sign>[-+(])?"
    r"(?P<digits>\d(?:[\d.,' ]*\d)?\.?|[.,]\d+)(?P<exponent>[eE][-+]?\d+)?"
    rf"\)? ?(?P<unit>{_UNIT})?(?P<end>[-)])?$"
)
_ZERO_OF_ACCOUNTS = rf"^({_CURRENCY}) *-$"
_DIGITS = {
    "point": r"^(\d*|[1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?$",
    "comma": r"^(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d*)?$",
}
_SEPARATORS = {"point": ", '", "comma": ". '"}
_REWRITES = (
    (_DASHES, "-"),
    ("’", "'"),  # noqa: RUF001
    (r'^="(.*)"$', r"\1"),  # How a spreadsheet is told to keep a number as text, and the next too.
    ("^'", ""),
    (" +", " "),
    (r"(\d)[dD]([-+]\d+)$", r"\1e\2"),  # Fortran's exponent.
    (_ZERO_OF_ACCOUNTS, r"\1 0"),
)
_MAY_NEED_REWRITING = r"[^ -~€£]|^[=']|  |-$|\d[dD][-+]"
_WORDS_FOR_NUMBERS = {"true": "1", "false": "0"}
_INFINITE = r"^[-+]?(inf|infinity|∞)$"
_MISSING = Missing()


@dataclass(frozen=True)
class Numbers:
    """A column, read as numbers as far as that goes."""

    values: np.ndarray
    """NaN where a cell is missing, or is not one of the column's numbers."""

    others: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    """The rows that hold something else."""

    are_most: bool = True
    """Whether most of its cells, or of its different values, look like numbers."""

    decimal: str = "point"
    unit: str = ""
    """Or the currency."""

    guessed: str | None = None
    """A cell such as 1.234, if nothing shows whether its mark is for decimals or thousands."""

    bound: str | None = None
    """A cell such as <0.01, which is read as its limit."""


def is_missing_word(cell: str) -> bool:
    word = cell.strip().lower()
    return word in _MISSING.spellings or word in _MISSING.words or not re.search(r"[\w%$€]", word)


def is_written_number(cell: str) -> bool:
    found = re.match(_NUMBER, _plain(cell))
    return bool(found and any(re.match(form, found["digits"]) for form in _DIGITS.values()))


def decimal_mark_of(cells: pa.Array) -> str | None:
    """The mark that most of the cells use which can be read in only one way."""
    parts = pc.extract_regex(pc.utf8_trim_whitespace(pc.utf8_normalize(cells, "NFKC")), _NUMBER)
    return _telling_mark(_fitting_marks(pc.struct_field(parts, "digits")))


def look_like_numbers(cells: pa.ChunkedArray, missing: Missing) -> bool:
    """A quick look at some of the cells."""
    numbers = read_numbers(surveyed(cells), missing, None)
    return numbers.are_most and bool(np.isfinite(numbers.values).any())


def read_numbers(
    cells: pa.ChunkedArray,
    missing: Missing,
    usual_mark: str | None,
    *,
    is_mark_given: bool = False,
    unit: str | None = None,
    per_cent: float | None = 100,
) -> Numbers:
    """The column's own cells tell the decimal mark if they can. With `unit`, no other is taken."""
    if pa.types.is_temporal(cells.type):
        return Numbers(np.full(len(cells), np.nan), np.flatnonzero(cells.is_valid()), False)
    if pa.types.is_boolean(cells.type) or (is_numeric(cells.type) and not missing.given):
        return Numbers(as_floats(cells))
    if is_numeric(cells.type):
        usual_mark, is_mark_given = "point", True
    if usual_mark == "point":
        untouched = [] if missing.given else [pa.chunked_array]
        for cleaned in (*untouched, missing.without_any):  # The usual cases are quick.
            with contextlib.suppress(pa.ArrowInvalid):
                as_floats(cleaned(cells[:QUICK_LOOK]))
                return Numbers(as_floats(cleaned(cells)))
    coded = missing.among_numbers(cells).combine_chunks().dictionary_encode()
    if not len(coded.dictionary):
        return Numbers(np.full(len(cells), np.nan))
    if len(coded.dictionary) > MANY_DIFFERENT and not any(
        map(is_written_number, surveyed(coded.dictionary).to_pylist())
    ):
        return Numbers(np.full(len(cells), np.nan), np.flatnonzero(coded.is_valid()), False)
    counts = np.bincount(coded.indices.drop_null(), minlength=len(coded.dictionary))
    spelt = _Spellings(coded.dictionary, counts)
    mark, guessed = (usual_mark, None) if is_mark_given else spelt.decimal_mark(usual_mark)
    assert mark is not None
    if not unit:  # Where there was none, 1.5K would be misread, but not $1,500.
        found = spelt.usual_unit()
        is_harmless = re.fullmatch(_CURRENCY, found) or (found == "%" and per_cent)
        unit = found if unit is None or is_harmless else ""
    values = spelt.values(mark, unit)
    if unit == "%":
        values = spelt.as_shares(values, per_cent or 1)
    is_other = np.isnan(values) & ~spelt.is_missing
    # The added last place is for cells that are null.
    places = coded.indices.fill_null(len(values)).to_numpy()
    bounds = coded.dictionary.filter(spelt.has_bound & ~is_other)
    return Numbers(
        np.append(values, np.nan)[places],
        np.flatnonzero(np.append(is_other, False)[places]),
        spelt.are_mostly_numbers,
        mark,
        unit,
        guessed,
        bounds[0].as_py() if len(bounds) else None,
    )


class _Spellings:
    """The different cells of a column, taken apart."""

    def __init__(self, cells: pa.Array, counts: np.ndarray) -> None:
        self._cells, self._counts = cells, counts
        text = cells
        if matching(cells, _MAY_NEED_REWRITING).any():
            text = pc.utf8_trim_whitespace(pc.utf8_normalize(cells, "NFKC"))
            for pattern, plain in _REWRITES:
                text = pc.replace_substring_regex(text, pattern, plain)
        lower = pc.utf8_lower(text)
        self.is_missing = matching(lower, _INFINITE)
        for word, number in _WORDS_FOR_NUMBERS.items():
            text = pc.if_else(pc.equal(lower, word), number, text)
        self._parts = pc.extract_regex(text, _NUMBER)
        self._digits = self._part("digits")
        self._fits = _fitting_marks(self._digits)
        self._is_number = self._fits["point"] | self._fits["comma"]
        self._is_number &= as_mask(
            pc.equal(*(pc.match_substring(text, bracket) for bracket in "()"))
        )
        joined = pc.binary_join_element_wise(self._part("currency"), self._part("unit"), "")
        # 1 year and 2 years have one unit.
        units = joined.fill_null("").dictionary_encode()
        singular = pc.replace_substring_regex(units.dictionary, r"(\pL{3})s$", r"\1")
        self._units = singular.take(units.indices)
        self.has_bound = matching(self._part("bound"), ".")

    @property
    def are_mostly_numbers(self) -> bool:
        is_word = ~self._is_number & ~self.is_missing
        by_cells = self._counts[self._is_number].sum() >= self._counts[is_word].sum()
        return bool(by_cells or self._is_number.sum() > max(MIN_DIFFERENT, 3 * is_word.sum()))

    def decimal_mark(self, usual: str | None) -> tuple[str, str | None]:
        """Also return a cell for which it is a guess, if it is one."""
        if mark := _telling_mark(self._fits):
            return mark, None
        points, commas = (matching(self._digits, f"[{mark}]") for mark in ".,")
        if not (points | commas).any() or (usual == "point" and not commas.any()):
            return usual or "point", None
        example = self._cells.filter(points | commas)[0].as_py()
        if usual:
            is_decimal = (points if usual == "point" else commas).any()
            return usual, None if is_decimal else example
        # Beside 519, a 2.311 is a thousand and more: as a decimal, 519 would be 519.000.
        has_plain = (self._is_number & ~points & ~commas).any()
        return "comma" if commas.any() or has_plain else "point", example

    def usual_unit(self) -> str:
        """A letter on a few cells, as in 1.5K or 12A, changes what they mean, and is no unit."""
        units = self._units.dictionary_encode()
        counts = np.bincount(units.indices, self._counts * self._is_number)
        is_named = matching(units.dictionary, ".")
        if not counts[is_named].any():
            return ""
        unit = units.dictionary[int((counts * is_named).argmax())].as_py()
        is_bare = ~matching(self._units, ".") & matching(self._digits, "[1-9]")
        bare_share = self._counts[is_bare].sum() / counts.sum()
        is_sign = unit == "%" or bool(re.fullmatch(_CURRENCY, unit))
        return unit if is_sign or not bare_share or (len(unit) > 1 and bare_share < 0.5) else ""

    def values(self, mark: str, unit: str) -> np.ndarray:
        has_unit = as_mask(pc.is_in(pc.utf8_lower(self._units), pa.array(["", unit.lower()])))
        is_read = self._is_number & self._fits[mark] & has_unit
        digits = self._digits
        for separator in _SEPARATORS[mark]:
            digits = pc.replace_substring(digits, separator, "")
        digits = pc.replace_substring(digits, ",", ".")
        plain = pc.binary_join_element_wise(digits, self._part("exponent"), "")
        values = pc.if_else(is_read, plain, None).cast(pa.float64()).to_numpy(False)
        signs = [matching(self._part(name), "[-(]") for name in ("sign", "inner_sign", "end")]
        return np.where(np.any(signs, axis=0), -values, values)

    def as_shares(self, values: np.ndarray, per_cent: float) -> np.ndarray:
        """Beside 45%, a bare 30 lacks its sign, but 0.3 could mean either, and is not read."""
        is_signed = matching(self._units, "%")
        if per_cent == 1 or not is_signed.any():
            return values
        return np.where(is_signed | (abs(values) > 1) | (values == 0), values / per_cent, np.nan)

    def _part(self, name: str) -> pa.Array:
        return pc.struct_field(self._parts, name)


def _plain(cell: str) -> str:
    cell = unicodedata.normalize("NFKC", cell[:100]).strip()
    for pattern, plain in _REWRITES:
        cell = re.sub(pattern, plain, cell)
    return cell


def _fitting_marks(digits: pa.Array) -> dict[str, np.ndarray]:
    """For each decimal mark, which of the cells can be read with it."""
    return {mark: matching(digits, form) for mark, form in _DIGITS.items()}


def _telling_mark(fits: dict[str, np.ndarray]) -> str | None:
    point, comma = fits["point"], fits["comma"]
    lead = int((point & ~comma).sum()) - int((comma & ~point).sum())
    return "point" if lead > 0 else "comma" if lead < 0 else None
