"""Decides what each column of a table is. Every test gives a reason that `inspect` shows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.data.limits import MAX_CATEGORIES
from training.data.options import ReadOptions
from training.data.readers import names
from training.data.tables import categories, written_vectors
from training.data.tables.cells import as_text, is_coded, is_number_list, is_numeric, is_text
from training.data.tables.columns import Column, Role, not_a_number, numbers_in, written_lists
from training.data.tables.numbers import Numbers
from training.data.tables.table import Table, clean_name
from training.errors import InputError, listing

SURVEYED_CELLS = 200
MIN_ROWS_FOR_KEYS = 10
MAX_LEVELS = 12
"""Numbers with so few different values, among them one such as 3+, are categories."""

MIN_WORDS, MANY_WORDS = 2.5, 7
FIRST_SERIAL_DAY = 20_000
"""A spreadsheet counts days from 1900, so this is in 1954."""

LARGEST_KEY = 1e9
"""Larger numbers that count upwards are Unix times."""

_MONTH = r"(jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_YEAR = r"(19|20)\d\d"
_DATE_OR_TIME = "(?i)^({}).{{0,28}}$".format(
    "|".join(
        (
            r"\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{1,4}\b|\d{4}-\d\d-\d\dT|\d{8}T\d|\d{4}年",
            r"\d{1,2}:\d\d|\d+ days? \d\d:",
            rf"{_YEAR}([-/](0?[1-9]|1[0-2])|[-/ ]?[QWM]\d\d?)$|(\d\d?[-/]|Q[1-4][-/ ]){_YEAR}$",
            rf"(\pL{{3,9}},? )?(\d\d?(st|nd|rd|th|\.)?[-/ ]?)?{_MONTH}[-/, ]*'?\d{{1,4}}",
            rf"\d\d?[-/ ]{_MONTH}$|{_YEAR}[-/ ]{_MONTH}|\d\d?\.? \pL{{3,9}}\.? {_YEAR}",
        )
    )
)
_PHONE_NUMBER = r"^(\+\d|\(\d{2,5}\)|0\d{1,4}[ /-]|\d{3}[-.]\d{3}[-.])[\d ().-]{4,}(x\d+)?$"
_LINK = r"(?i)^([a-z][a-z0-9]*://|www\.|data:)|^\S+@\S+\.\S+$"
_CODE_OF_DIGITS = r"^(0\d{3,}|\+\d{9,})$"
_UNSPACED_SCRIPT = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}].{5}"


def role_of(table: Table, name: str, cells: pa.ChunkedArray, options: ReadOptions) -> Role:
    if cells.null_count == len(cells):
        return Role.left_out("empty")
    if is_number_list(cells.type):
        return Role(Column(name=name, kind="list", width=_longest(cells)))
    if not is_numeric(cells.type) and not is_text(cells.type) and not is_coded(cells):
        is_date = pa.types.is_temporal(cells.type)
        return Role.left_out("dates or times" if is_date else f"of type {cells.type}")
    if name in map(clean_name, options.categories) or is_coded(cells):
        return _as_categories(table, name, cells, options)
    column = Column(name=name, skips_words=name in map(clean_name, options.numbers))
    numbers = numbers_in(table, column, cells, options.missing, is_fitted=False)
    column = column.model_copy(update={"decimal": numbers.decimal, "unit": numbers.unit})
    if column.skips_words:
        return _as_numbers(column, numbers)
    if not len(numbers.others):
        return _key(table, name, cells, numbers, options) or _as_numbers(column, numbers)
    sample = _sample_of(cells, options)
    if role := _by_form(table, name, cells, sample):
        return role
    if numbers.are_most and names.is_named_like_id(name, loosely=True):
        return Role(kind="names", reason="named like an id")
    if numbers.are_most:
        return _numbers_among_others(table, name, cells, numbers, options)
    if _is_free_text(name, cells, sample):
        return Role(kind="text", reason="free text, but not listed under data.text")
    return _as_categories(table, name, cells, options)


def _longest(lists: pa.ChunkedArray) -> int:
    return pc.max(pc.list_value_length(lists)).as_py()


def _sample_of(cells: pa.ChunkedArray, options: ReadOptions) -> pa.ChunkedArray:
    filled = categories.spelt_cells(cells, options.missing).drop_null()
    return filled.take(np.arange(0, len(filled), max(1, len(filled) // SURVEYED_CELLS)))


def _share(sample: pa.ChunkedArray, pattern: str) -> float:
    return pc.mean(pc.match_substring_regex(sample, pattern).cast(pa.int8())).as_py() or 0.0


def _by_form(
    table: Table, name: str, cells: pa.ChunkedArray, sample: pa.ChunkedArray
) -> Role | None:
    if _share(sample, _DATE_OR_TIME) > 0.5:
        return Role.left_out("dates or times")
    if _share(sample, _PHONE_NUMBER) > 0.5:
        return Role.left_out("phone numbers")
    if _share(sample, _LINK) > 0.5 and pc.count_distinct(sample).as_py() > len(sample) / 2:
        return Role(kind="names", reason="links or e-mail addresses")
    if written_vectors.are_shortened(sample):
        raise InputError(
            f"{table.name}: the vectors in '{name}' were saved with '...' in place of most of "
            "their numbers. Save the table as Parquet, or put the column under data.ignore."
        )
    is_varied = pc.count_distinct(sample).as_py() > min(MAX_LEVELS, len(sample) / 2)
    if is_varied and written_vectors.share_of_vectors(sample) > 0.9:
        lengths = pc.list_value_length(written_lists(table, name, cells)).drop_null().to_numpy()
        if (lengths == (usual := int(np.median(lengths)))).mean() > 0.9:
            return Role(Column(name=name, kind="list", width=usual))
        return Role.left_out("lists of different lengths")
    return None


def _as_numbers(column: Column, numbers: Numbers) -> Role:
    known = numbers.values[np.isfinite(numbers.values)]
    if len(known) == 0 or known.min() == known.max():
        return Role.left_out("constant" if len(known) else "empty")
    name, role = column.name, Role(column)
    if numbers.guessed:
        is_decimal = {"point": ".", "comma": ","}[numbers.decimal] in numbers.guessed
        other = "comma" if numbers.decimal == "point" else "point"
        return role.warning(
            f"in '{name}', the mark of '{numbers.guessed}' is taken to set off "
            f"{'decimals' if is_decimal else 'thousands'}. If not, set data.decimal={other}."
        )
    if numbers.bound:
        return role.warning(
            f"in '{name}', a cell such as '{numbers.bound}' is read as its limit. To count it as "
            "missing, list it under data.missing."
        )
    if len(numbers.others):
        return role.noting(f"{len(numbers.others):,} cell(s) of '{name}' are no number: missing.")
    return role.noting(f"'{name}' is read without its '{numbers.unit}'.") if numbers.unit else role


def _key(
    table: Table, name: str, cells: pa.ChunkedArray, numbers: Numbers, options: ReadOptions
) -> Role | None:
    """Whole numbers that name things and measure nothing."""
    known = numbers.values[np.isfinite(numbers.values)]
    if len(known) < MIN_ROWS_FOR_KEYS or numbers.unit or (known % 1).any() or known.min() < 0:
        return None
    remedy = "; if it is a measurement, list it under data.numbers"
    if known.min() > 19000000 and known.max() < 21000000 and _are_days(known):
        return Role.left_out(f"dates or times{remedy}")
    if names.is_named_like_date(name) and known.min() >= FIRST_SERIAL_DAY >= known.max() / 3:
        return Role.left_out(f"dates or times{remedy}")
    is_padded = is_text(cells.type) and _share(as_text(cells[:SURVEYED_CELLS]), _CODE_OF_DIGITS) > 0
    is_code = is_padded or (names.is_named_like_code(name) and np.median(known) >= 1000)
    is_named = names.is_named_like_key(name)
    if not is_code and not is_named and np.ptp(known) < len(known) - 1:
        return None
    different = len(np.unique(known))
    is_unique = different == len(numbers.values)
    if is_code and different <= min(MAX_CATEGORIES, len(known) / 2):
        return _as_categories(table, name, cells, options).noting(f"'{name}' holds codes{remedy}.")
    if is_code:
        role = Role(kind="key" if is_padded else "unused", reason=f"codes or phone numbers{remedy}")
        return role if is_padded else role.warning(f"by its name, '{name}' is no feature{remedy}.")
    repeats_as_keys_do = names.is_named_like_foreign_key(name) and different > MAX_LEVELS
    if is_named and (different >= 0.9 * len(known) or repeats_as_keys_do):
        return Role(kind="key", reason=f"named like a key, and whole numbers{remedy}")
    is_a_run = np.ptp(known) < 1.1 * len(known)
    rises = name == table.columns[0] and (np.diff(known) > 0).all()
    if is_unique and known.max() < LARGEST_KEY and (is_a_run or rises):
        role = Role(kind="key", reason=f"row numbers{remedy}")
        return role if is_a_run else role.warning(f"'{name}' only rises, so it is a key{remedy}.")
    return None


def _are_days(numbers: np.ndarray) -> bool:
    """As in 20240131."""
    months, days = numbers // 100 % 100, numbers % 100
    return bool(((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)).all())


def _numbers_among_others(
    table: Table, name: str, cells: pa.ChunkedArray, numbers: Numbers, options: ReadOptions
) -> Role:
    """Levels such as 3+ and codes such as PC 17003 have digits. Anything else is a mistake."""
    others = as_text(cells.take(numbers.others))
    known, example = numbers.values[np.isfinite(numbers.values)], others[0].as_py()[:40]
    remedy = "To read the numbers, and the rest as missing, list it under data.numbers."
    if _share(others, r"\d") > 0.5 and not (known % 1).any():
        different = pc.count_distinct(as_text(cells)).as_py()
        if different <= min(MAX_LEVELS, len(cells) / 2):
            return _as_categories(table, name, cells, options).warning(
                f"'{name}' has '{example}' among its numbers, so it is read as categories. {remedy}"
            )
        are_long = len(known) > 0 and np.median(known) >= 10_000
        if are_long or len(others) > max(1, 0.05 * len(cells)):
            return Role(kind="names", reason="codes").warning(
                f"'{name}' has '{example}' among its numbers, so it is taken for codes and is no "
                f"feature. {remedy}"
            )
    raise not_a_number(table, name, int(numbers.others[0]), example, numbers)


def _is_free_text(name: str, cells: pa.ChunkedArray, sample: pa.ChunkedArray) -> bool:
    """Several words that seldom recur. People's names and addresses are all capitalised."""
    different = pc.count_distinct(cells).as_py()
    is_varied = different > min(MAX_CATEGORIES, (len(cells) - cells.null_count) / 2)
    if not is_varied or names.is_named_like_proper_noun(name) or not len(sample):
        return False
    words = pc.mean(pc.count_substring_regex(sample, r"\pL\S*")).as_py()
    if words >= MANY_WORDS or _share(sample, _UNSPACED_SCRIPT) > 0.5:
        return True
    if names.is_named_like_text(name):
        return words > 1.5
    return words >= MIN_WORDS and _share(sample, r"(^|\s)[\p{Ll}\p{Lo}]\pL") > 0.5


def _as_categories(table: Table, name: str, cells: pa.ChunkedArray, options: ReadOptions) -> Role:
    text = categories.spelt_cells(cells, options.missing)
    if (different := pc.count_distinct(text).as_py()) > 4 * MAX_CATEGORIES:
        return Role(kind="names", reason=f"text with {different:,} different values")
    groups = categories.spellings_by_category(text)
    na_is_code = categories.is_na_a_code([group[0] for group in groups])
    groups = [group for group in groups if na_is_code or not categories.is_na(group[0])]
    if len(groups) == 1:  # Then letter case is all that the column says, as in AA, Aa and aa.
        groups = [[spelling] for spelling in sorted(groups[0]) if len(spelling) == 2] or groups
    if len(groups) <= 1:
        return Role.left_out("constant" if groups else "empty")
    are_all_different = different == len(text) - text.null_count > len(text) / 2
    if len(groups) > MAX_CATEGORIES or are_all_different:
        return Role(kind="names", reason=f"text with {different:,} different values")
    values = [group[0] for group in groups]
    role = Role(Column(name=name, kind="category", width=len(values), categories=values))
    if na_is_code:
        role = role.noting(f"in '{name}', NA is a category. If it is a gap, set data.missing=[NA].")
    if merged := next((group for group in groups if group[1:]), None):
        spellings = listing((f"'{spelling}'" for spelling in merged), 4)
        role = role.noting(f"in '{name}', spellings such as {spellings} are one category.")
    return role
