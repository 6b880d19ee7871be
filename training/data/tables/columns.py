"""How a column is used, and how its cells become numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.data.growing import Growing
from training.data.tables import categories, written_vectors
from training.data.tables.cells import as_floats, is_number_list, is_text
from training.data.tables.numbers import Numbers, is_written_number, read_numbers
from training.data.tables.table import Table
from training.errors import InputError


class Column(Growing):
    name: str
    kind: Literal["number", "list", "category"] = "number"
    width: int = 1
    categories: list[str] = []  # noqa: RUF012 (pydantic copies it)
    decimal: str = "point"
    """The training data's mark, for new data that does not show its own."""

    unit: str = ""
    skips_words: bool = False
    """Whether a cell that is no number counts as missing."""

    @property
    def feature_names(self) -> list[str]:
        if self.kind == "category":
            return [f"{self.name}={category}" for category in self.categories]
        is_list = self.kind == "list"
        return [f"{self.name}[{i}]" for i in range(self.width)] if is_list else [self.name]


@dataclass(frozen=True)
class Role:
    """What a column is. Only a feature has a `column`, and the others have a `reason`."""

    column: Column | None = None
    kind: Literal["feature", "text", "key", "names", "unused"] = "feature"
    """A key, or names, may serve as the id."""

    reason: str = ""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @classmethod
    def left_out(cls, reason: str) -> "Role":
        return cls(kind="unused", reason=reason)

    def noting(self, note: str) -> "Role":
        return replace(self, notes=(*self.notes, note))

    def warning(self, warning: str) -> "Role":
        return replace(self, warnings=(*self.warnings, warning))


def encode_columns(
    table: Table, columns: Sequence[Column], chunk: pa.Table, missing: Sequence[str], first_row: int
) -> list[np.ndarray]:
    pairs = zip(columns, chunk.columns, strict=True)
    return [_encoded(table, column, cells, missing, first_row) for column, cells in pairs]


def _encoded(
    table: Table, column: Column, cells: pa.ChunkedArray, missing: Sequence[str], first_row: int
) -> np.ndarray:
    if column.kind == "list":
        lists = written_lists(table, column.name, cells) if is_text(cells.type) else cells
        return encode_lists(table, column, lists, first_row)
    if pa.types.is_nested(cells.type):
        raise InputError(f"{table.name}: the column '{column.name}' should hold one value per row.")
    if column.kind == "category":
        text, known = categories.spelt_cells(cells, missing), pa.array(column.categories)
        alike = pc.index_in(categories.folded(text), categories.folded(known))
        return one_hot(pc.coalesce(pc.index_in(text, known), alike), column)
    numbers = numbers_in(table, column, cells, missing, is_fitted=True)
    if len(numbers.others) and not column.skips_words:
        row = int(numbers.others[0])
        raise not_a_number(table, column.name, first_row + row, str(cells[row]).strip(), numbers)
    return numbers.values[:, None]


def numbers_in(
    table: Table, column: Column, cells: pa.ChunkedArray, missing: Sequence[str], *, is_fitted: bool
) -> Numbers:
    is_known = table.shows_decimal or table.is_decimal_given
    mark = column.decimal if is_fitted and not is_known else table.decimal
    unit = column.unit if is_fitted else None
    return read_numbers(cells, missing, mark, is_mark_given=table.is_decimal_given, unit=unit)


def unseen_categories(cells: pa.ChunkedArray, missing: Sequence[str]) -> list[str]:
    spelt = categories.spelt_cells(cells, missing).drop_null().to_pylist()
    return [value for value in spelt if not categories.is_na(value)]


def one_hot(positions: pa.ChunkedArray, column: Column) -> np.ndarray:
    codes = as_floats(positions)[:, None]
    return np.where(np.isnan(codes), np.nan, codes == np.arange(column.width))


def not_a_number(table: Table, name: str, row: int, value: str, numbers: Numbers) -> InputError:
    if not is_written_number(value):
        remedy = "If it stands for a missing value, list it under data.missing"
        if row < 3:
            remedy += "; if it is part of the header, set data.skip_rows or data.header"
    elif any(map(str.isalpha, value)) or "%" in value or numbers.unit:
        remedy = f"The others have {f'the unit {numbers.unit}' if numbers.unit else 'no unit'}"
        remedy += ". Save them all in one"
    else:
        remedy = f"A {numbers.decimal} marks decimals there. Use one mark, or set data.decimal"
    return InputError(
        f"{table.name}: the column '{name}' holds numbers, but data row {row + 1:,} has "
        f"'{value[:60]}'. {remedy}. The column can also go under data.numbers, which takes such "
        "cells as missing, or under data.categories or data.ignore."
    )


def written_lists(table: Table, name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return written_vectors.as_lists(categories.spelt_cells(cells, ("na", "none")))
    except pa.ArrowInvalid as error:
        raise InputError(f"{table.name}: '{name}' should hold lists of numbers. {error}") from None


def encode_lists(
    table: Table, column: Column, cells: pa.ChunkedArray, first_row: int
) -> np.ndarray:
    if not is_number_list(cells.type):
        raise InputError(f"{table.name}: the column '{column.name}' should hold lists of numbers.")
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    if len(wrong := np.flatnonzero((lengths != column.width) & (lengths != 0))):
        raise InputError(
            f"{table.name}: the lists in '{column.name}' must all have {column.width} values, "
            f"but the one in data row {first_row + wrong[0] + 1:,} has {lengths[wrong[0]]}."
        )
    numbers = np.full((len(cells), column.width), np.nan)
    numbers[lengths > 0] = as_floats(pc.list_flatten(cells)).reshape(-1, column.width)
    return numbers
