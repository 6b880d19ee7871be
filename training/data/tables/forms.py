"""The forms of values that measure nothing: dates, phone numbers, links, codes and keys."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.data import names
from training.data.tables.cells import share_matching

MIN_ROWS = 10
"""Fewer whole numbers do not show a pattern."""
FIRST_SERIAL_DAY = 20_000
"""A spreadsheet counts days from 1900, so this is in 1954."""
MILLISECONDS_A_DAY = 86_400_000
LARGEST_COUNTER = 1e9
"""Larger numbers that count upwards are Unix times."""

_MONTH = r"(jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_YEAR = r"(19|20)\d\d"
_REST_OF_DATE = r"(\PL|[ap]\.?m|t|z|at|uhr|[年月日时分]|(?-i:[A-Z]{3,4})|[A-Z]\w+/\w+)*"
_DAY = r"(\pL{3,9},? )?(\d\d?(st|nd|rd|th|\.)?[-/ ]?)?"
DATE_OR_TIME = "(?i)^({}){}$".format(
    "|".join(
        (
            r"\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{1,4}\b|\d{4}-\d\d-\d\dT|\d{8}T\d|\d{4}年",
            r"\d{1,2}:\d\d|\d+ days?,? \d\d?:",
            rf"{_YEAR}([-/](0?[1-9]|1[0-2])|[-/ ]?[QWM]\d\d?)$|(\d\d?[-/]|Q[1-4][-/ ]){_YEAR}$",
            rf"{_DAY}{_MONTH}[-/, ]*'?\d{{1,4}}(st|nd|rd|th)?",
            rf"\d\d?[-/ ]{_MONTH}$|{_YEAR}[-/ ]{_MONTH}|\d\d?\.? \pL{{3,9}}\.? {_YEAR}",
        )
    ),
    _REST_OF_DATE,
)
PHONE_NUMBER = r"^(\+\d|\(\d{2,5}\)|0\d{1,4}[ /-]|\d{3}[-.]\d{3}[-.])[\d ().-]{4,}(x\d+)?$"
LINK = r"(?i)^(([a-z][a-z0-9]*://|www\.|data:)\S+|\S+@\S+\.\S+)$"


def without_midnight(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """One format writes a day with a time, or a time with its fractions, and another without."""
    return pc.replace_substring_regex(text, r"[ T]00:00:00(\.0+)?$|(:\d\d)\.0+$", r"\2")


def are_nearly_distinct(different: int, rows: int) -> bool:
    """A few blank or repeated ids do not make a column something else."""
    return different >= rows - (max(1, rows // 10) if rows >= 5 else 0)


def are_days(name: str, whole: np.ndarray) -> bool:
    """As in 20240131, a spreadsheet's serial days, or the milliseconds that pandas puts in JSON."""
    months, days, least, most = whole // 100 % 100, whole % 100, whole.min(), whole.max()
    if least > 19_000_000 and most < 21_000_000:
        return bool(((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)).all())
    is_named = names.is_named_like_date(name)
    if 1e11 < abs(whole).max() < 5e12:
        return not (whole % (1 if is_named else MILLISECONDS_A_DAY)).any()
    return is_named and least >= FIRST_SERIAL_DAY >= most / 3


def are_codes(name: str, whole: np.ndarray, written: pa.ChunkedArray) -> bool:
    """Leading zeros, more digits than a float holds, or the length that the name calls for."""
    if share_matching(written, r"^(0\d{3,}|\+\d{9,})$") or np.median(whole) >= 1e15:
        return True
    low, high = np.quantile(whole, [0.1, 0.9])
    is_postcode = names.is_named_like_postcode(name) and 1000 <= low <= high < 1e6
    return is_postcode or (names.is_named_like_phone(name) and low >= 1e8 and high < 100 * low)


def are_keys(name: str, whole: np.ndarray) -> bool:
    """Measurements repeat by chance where so many are drawn from so few values. Keys do not."""
    distinct, count = np.unique(whole), len(whole)
    repeats, span = count - len(distinct), np.ptp(whole) + 1
    if whole.min() < 0 or not are_nearly_distinct(len(distinct), count):
        return False
    if names.is_named_like_numbered_thing(name):
        return True
    if not names.is_named_like_key(name):
        is_a_run = span <= 1.1 * count and repeats <= count // 50 + (count > 20)
        is_by_design = is_a_run or count**2 / (2 * span) > 10 * (1 + repeats)
        return bool(is_by_design and whole.max() < LARGEST_COUNTER)
    step = np.gcd.reduce(np.diff(distinct).astype(np.int64))
    is_by_design = count**2 * step / (2 * span) > 3 * (1 + repeats) or (np.diff(whole) > 0).all()
    has_one_length = int(np.log10(whole.min() + 0.5)) == int(np.log10(whole.max())) >= 6
    return bool(is_by_design or has_one_length or whole.min() > max(1000, 4 * span))
