"""Applies a schema's Column: from its cells to numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.core.errors import InputError
from training.data.missing import Missing
from training.data.schema import Column
from training.data.tables import written_vectors
from training.data.tables.cells import as_floats, folded, is_number_list, is_text, one_spelling
from training.data.tables.numbers import Numbers, is_written_number, read_numbers
from training.data.tables.table import Table


def encoded(
    table: Table, column: Column, cells: pa.ChunkedArray, missing: Missing, first_row: int
) -> np.ndarray:
    """Return (rows, width) numbers: NaN where a value is missing or a category is new."""
    if column.kind == "list":
        return _lists(table, column, as_lists(table, column.name, cells, missing), first_row)
    if pa.types.is_nested(cells.type):
        raise InputError(f"{table.name}: the column '{column.name}' should hold one value per row.")
    if column.kind == "category":
        coded = missing.without_given(cells).combine_chunks().dictionary_encode()
        text, known = one_spelling(coded.dictionary), pa.array(column.categories)
        found = pc.coalesce(pc.index_in(text, known), pc.index_in(folded(text), folded(known)))
        codes = as_floats(found.take(coded.indices))[:, None]
        return np.where(np.isnan(codes), np.nan, codes == np.arange(column.width))
    is_known = table.shows_decimal or table.is_decimal_given or not column.decimal
    numbers = read_numbers(
        *(cells, missing, table.decimal if is_known else column.decimal),
        is_mark_given=table.is_decimal_given,
        unit=column.unit,
        per_cent=column.per_cent,
    )
    if len(numbers.others) and not column.skips_words:
        row = int(numbers.others[0])
        raise not_a_number(table, column.name, first_row + row, str(cells[row]).strip(), numbers)
    return numbers.values[:, None]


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
        f"{table.name}: the column '{name}' holds numbers, but {table.row_name(row)} has "
        f"'{value[:60]}'. {remedy}. The column can also go under data.numbers, which takes such "
        "cells as missing, or under data.categories or data.ignore."
    )


def as_lists(table: Table, name: str, cells: pa.ChunkedArray, missing: Missing) -> pa.ChunkedArray:
    problem = f"{table.name}: the column '{name}' should hold lists of numbers."
    if is_text(cells.type) or pa.types.is_null(cells.type):
        try:
            return written_vectors.as_lists(missing.among_numbers(cells))
        except pa.ArrowInvalid as error:
            raise InputError(f"{problem} {error}") from None
    if not is_number_list(cells.type):
        raise InputError(problem)
    return cells


def _lists(table: Table, column: Column, cells: pa.ChunkedArray, first_row: int) -> np.ndarray:
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    is_short = (lengths > 0) & (lengths < column.width) & (not column.is_padded)
    if len(wrong := np.flatnonzero(is_short | (lengths > column.width))):
        raise InputError(
            f"{table.name}: the lists in '{column.name}' must have {'at most ' * column.is_padded}"
            f"{column.width} values, but the one in {table.row_name(first_row + wrong[0])} has "
            f"{lengths[wrong[0]]}."
        )
    numbers = np.full((len(cells), column.width), np.nan)
    numbers[np.arange(column.width) < lengths[:, None]] = as_floats(pc.list_flatten(cells))
    return numbers
