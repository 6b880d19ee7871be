"""Infers what each column of a table is. Every test gives a reason that `inspect` shows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.core.errors import InputError, listing
from training.data import names
from training.data.limits import MAX_CATEGORIES
from training.data.options import ReadOptions
from training.data.schema import Column, Schema
from training.data.tables import cells as columns
from training.data.tables import forms, written_vectors
from training.data.tables.cells import as_text, folded, one_spelling, share_matching, surveyed
from training.data.tables.columns import as_lists, not_a_number
from training.data.tables.numbers import Numbers, read_numbers
from training.data.tables.table import Table

MAX_LEVELS = 12
"""Numbers with so few different values, among them one such as 3+, are categories."""
MIN_WORDS, MANY_WORDS = 2.5, 7
_IF_MEASURED = "; if it is a measurement, list it under data.numbers"


@dataclass(frozen=True)
class Role:
    """What a column is. Only a feature has a `column`, and the others have a `reason`."""

    kind: Literal["feature", "text", "key", "unused"]
    reason: str = ""
    column: Column | None = None
    note: str = ""
    warning: str = ""
    span: tuple[float, float] | None = None
    """The least and the greatest of a column of numbers."""


def roles_of(
    table: Table, wanted: list[str], options: ReadOptions, schema: Schema
) -> dict[str, Role]:
    pairs = zip(wanted, table.read(wanted).columns, strict=True)
    return {
        name: _Evidence(table, name, cells, options, schema).role_and_span()
        for name, cells in pairs
    }


def _feature(column: Column, note: str = "", warning: str = "") -> Role:
    return Role("feature", column=column, note=note, warning=warning)


@dataclass(frozen=True)
class _Evidence:
    table: Table
    name: str
    cells: pa.ChunkedArray
    options: ReadOptions
    schema: Schema

    def role_and_span(self) -> Role:
        role = self.role()
        if role.column and role.column.kind == "number":
            return replace(role, span=(self.known.min(), self.known.max()))
        return role

    def role(self) -> Role:
        name, cells, options = self.name, self.cells, self.options
        if cells.null_count == len(cells):
            return Role("unused", "empty")
        if columns.is_number_list(cells.type):
            return self._as_lists()
        is_date = pa.types.is_temporal(cells.type)
        if is_date and (name in self.table.shared_keys or self.table.is_saved_index(name)):
            return Role("key", "dates or times")
        if not columns.is_numeric(cells.type) and not columns.is_text(cells.type):
            return Role("unused", "dates or times" if is_date else f"of type {cells.type}")
        if name in map(names.clean_name, options.categories):
            return self._as_categories()
        if name in map(names.clean_name, options.numbers):
            return self._as_numbers(skips_words=True)
        if name in self.table.shared_keys and not self._is_free_text():
            return Role("key", f"another view has the same all-different values{_IF_MEASURED}")
        if role := self._by_name():
            return role
        if name in self.table.coded or not len(self.known) + len(self.numbers.others):
            return self._as_categories()
        if not len(self.numbers.others):
            return self._as_whole_numbers() or self._as_numbers()
        if role := self._by_form():
            return role
        if self.numbers.are_most:
            return self._numbers_among_others()
        if self._is_free_text():
            return Role("text", "free text, but not listed under data.text")
        return self._as_categories()

    @cached_property
    def numbers(self) -> Numbers:
        table, schema = self.table, self.schema
        return read_numbers(
            *(self.cells, schema.missing, table.decimal),
            is_mark_given=table.is_decimal_given,
            per_cent=schema.per_cent,
        )

    @cached_property
    def known(self) -> np.ndarray:
        return self.numbers.values[np.isfinite(self.numbers.values)]

    @property
    def are_whole(self) -> bool:
        return np.array_equal(self.known, np.floor(self.known))

    @cached_property
    def words(self) -> pa.ChunkedArray:
        return self.schema.missing.among_words(self.cells)

    @cached_property
    def different(self) -> int:
        return pc.count_distinct(self.words).as_py()

    @property
    def filled(self) -> int:
        return len(self.words) - self.words.null_count

    def _by_name(self) -> Role | None:
        """Fractions and sentences are never ids or classes, whatever they are called."""
        name, grouped = self.name, (n for group in self.options.views.values() for n in group)
        is_id = names.is_named_like_id(name) or self.table.is_saved_index(name)
        if not (is_id or names.is_label_column(name)) or name in map(names.clean_name, grouped):
            return None
        is_fine_grained = self.different > max(MAX_LEVELS, self.filled / 2)
        has_fractions = self.numbers.are_most and not self.are_whole
        if is_id and has_fractions and len(np.unique(self.known)) < self.different == self.filled:
            has_fractions = len(self.numbers.others) > 0  # Only as text do 1.1 and 1.10 differ.
        if has_fractions and (is_id or self.different > min(MAX_LEVELS, self.filled / 2)):
            return None
        if is_id:
            is_prose = columns.mean_words(surveyed(self.words)) >= MANY_WORDS
            return None if is_prose else Role("key", "named like an id")
        why = "named like labels; to score against it, give it as --labels"
        return None if is_fine_grained else Role("unused", why)

    def _as_whole_numbers(self) -> Role | None:
        """Whole numbers may be dates, codes or keys, and measure nothing."""
        if self.numbers.unit or len(self.known) < forms.MIN_ROWS or not self.are_whole:
            return None
        if forms.are_days(self.name, self.known):
            return Role("unused", f"dates or times{_IF_MEASURED}")
        if forms.are_codes(self.name, self.known, as_text(surveyed(self.cells))):
            if self.different > min(MAX_CATEGORIES, len(self.known) / 2):
                return Role("key", f"codes or phone numbers{_IF_MEASURED}")
            return replace(self._as_categories(), note=f"'{self.name}' holds codes{_IF_MEASURED}.")
        if forms.are_keys(self.name, self.known):
            return Role("key", f"whole numbers that tell the rows apart{_IF_MEASURED}")
        if self.name == self.table.columns[0] and (np.diff(self.known) > 0).all():
            warning = f"'{self.name}' only rises, but is a feature. If it is the id, set data.id."
            return replace(self._as_numbers(), warning=warning)
        return None

    def _as_numbers(self, *, skips_words: bool = False) -> Role:
        name, numbers, known = self.name, self.numbers, self.known
        if len(known) == 0 or known.min() == known.max():
            return Role("unused", "constant" if len(known) else "empty")
        is_share = numbers.unit == "%" or np.median(abs(known)) <= 1
        column = Column(
            name=name,
            decimal=numbers.decimal,
            unit=numbers.unit,
            per_cent=self.schema.per_cent if is_share else None,
            skips_words=skips_words,
        )
        if numbers.guessed:
            is_decimal = {"point": ".", "comma": ","}[numbers.decimal] in numbers.guessed
            other = "comma" if numbers.decimal == "point" else "point"
            what = "decimals" if is_decimal else "thousands"
            how = f"'{numbers.guessed}' is taken to set off {what}"
            return _feature(
                column, warning=f"in '{name}', the mark of {how}. If not, set data.decimal={other}."
            )
        if numbers.bound:
            how = "is read as its limit. To count it as missing, list it under data.missing."
            return _feature(column, warning=f"in '{name}', a cell such as '{numbers.bound}' {how}")
        if len(numbers.others):
            return _feature(
                column, f"{len(numbers.others):,} cell(s) of '{name}' are no number: missing."
            )
        if numbers.unit and numbers.unit != "%":
            return _feature(column, f"'{name}' is read without its '{numbers.unit}'.")
        return _feature(column)

    def _as_lists(self) -> Role:
        lists = as_lists(self.table, self.name, self.cells, self.schema.missing)
        lengths = pc.list_value_length(lists).drop_null().to_numpy()
        if not lengths.any():
            return Role("unused", "empty")
        least, most = int(lengths[lengths > 0].min()), int(lengths.max())
        column = Column(name=self.name, kind="list", width=most, is_padded=least < most)
        how = f"have {least:,} to {most:,} values. The ends of the shorter ones count as missing."
        return _feature(column, warning=f"the lists in '{self.name}' {how}" * column.is_padded)

    def _by_form(self) -> Role | None:
        sample = surveyed(self.words)
        different = pc.count_distinct(sample).as_py()
        if share_matching(sample, forms.DATE_OR_TIME) > 0.5:
            return Role("unused", "dates or times")
        if share_matching(sample, forms.PHONE_NUMBER) > 0.5:
            return Role("unused", "phone numbers")
        if share_matching(sample, forms.LINK) > 0.5 and different > len(sample) / 2:
            return Role("key", "links or e-mail addresses")
        if written_vectors.are_shortened(sample):
            raise InputError(
                f"{self.table.name}: the vectors in '{self.name}' were saved with '...' in place "
                "of most of their numbers. Save the table as Parquet, or put the column under "
                "data.ignore."
            )
        is_varied = different > min(MAX_LEVELS, len(sample) / 2)
        return (
            self._as_lists()
            if is_varied and written_vectors.share_of_vectors(sample) > 0.9
            else None
        )

    def _numbers_among_others(self) -> Role:
        """Levels such as 3+ and codes such as PC 17003 have digits. Anything else is a mistake."""
        name, rows, known = self.name, self.numbers.others, self.known
        others, are_whole = as_text(self.cells.take(rows)), self.are_whole
        if are_whole and len(known) >= forms.MIN_ROWS and forms.are_keys(name, known):
            return Role("key", "whole numbers that tell the rows apart")
        example = others[0].as_py()[:40]
        found = f"'{name}' has '{example}' among its numbers, so it is"
        remedy = "To read the numbers, and the rest as missing, list it under data.numbers."
        if are_whole and share_matching(others, r"\d") > 0.5:
            if self.different <= min(MAX_LEVELS, len(self.cells) / 2):
                return replace(
                    self._as_categories(), warning=f"{found} read as categories. {remedy}"
                )
            are_long = len(known) > 0 and np.median(known) >= 10_000
            if are_long or len(others) > max(1, 0.05 * len(self.cells)):
                return Role("key", "codes", warning=f"{found} taken for codes. {remedy}")
        raise not_a_number(self.table, name, int(rows[0]), example, self.numbers)

    def _is_free_text(self) -> bool:
        """Several words that seldom recur. People's names and addresses are all capitalised."""
        sample = surveyed(self.words)
        if self.different <= min(MAX_CATEGORIES, self.filled / 2):
            return False
        words, has_lower_case = columns.mean_words(sample), r"(^|\s)[\p{Ll}\p{Lo}]\pL"
        if names.is_named_like_proper_noun(self.name):
            return words >= MANY_WORDS and share_matching(sample, has_lower_case) > 0.9
        if words >= MANY_WORDS or share_matching(sample, columns.UNSPACED_SCRIPT) > 0.5:
            return True
        if names.is_named_like_text(self.name):
            return words > 1.5
        return words >= MIN_WORDS and share_matching(sample, has_lower_case) > 0.5

    def _as_categories(self) -> Role:
        name, many = self.name, Role("key", f"text with {self.different:,} different values")
        if self.different > 4 * MAX_CATEGORIES:
            return many
        groups = _spellings_by_category(one_spelling(self.words))
        if len(groups) == 1:  # Then letter case is all that the column says, as in AA, Aa and aa.
            groups = [[spelling] for spelling in sorted(groups[0]) if len(spelling) == 2] or groups
        if len(groups) <= 1:
            return Role("unused", "constant" if groups else "empty")
        are_names = forms.are_nearly_distinct(self.different, self.filled)
        if len(groups) > MAX_CATEGORIES or (are_names and self.filled > len(self.cells) / 2):
            return many
        values, note = [group[0] for group in groups], ""
        if "NA" in values:
            note = f"in '{name}', NA is a category. If it is a gap, set data.missing=[NA]."
        elif merged := next((group for group in groups if group[1:]), None):
            spellings = listing((f"'{spelling}'" for spelling in merged), 4)
            note = f"in '{name}', spellings such as {spellings} are one category."
        return _feature(
            Column(name=name, kind="category", width=len(values), categories=values), note
        )


def _spellings_by_category(text: pa.ChunkedArray) -> list[list[str]]:
    """Each category's spellings, the commonest first. The order does not depend on them."""
    counts = pc.value_counts(text.drop_null())
    values = counts.field("values").take(
        pc.array_sort_indices(counts.field("counts"), "descending")
    )
    groups: dict[str, list[str]] = {}
    for key, value in zip(folded(values).to_pylist(), values.to_pylist(), strict=True):
        groups.setdefault(key, []).append(value)
    return [groups[key] for key in sorted(groups)]
