"""The versions of the rules by which a table is read. A stored sweep or model keeps its own."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa

from training.data.options import ReadOptions
from training.data.readers.names import is_named_like_id, is_named_like_key
from training.data.tables.cells import as_text, is_text
from training.data.tables.columns import Column, Role, encode_columns, unseen_categories
from training.data.tables.first_rules import FirstRules
from training.data.tables.numbers import read_numbers
from training.data.tables.roles import role_of
from training.data.tables.sample_rows import table_of_samples
from training.data.tables.table import Table


class TableRules(Protocol):
    trusts_sheet_size: bool

    def table_of(self, path: Path, lines: Iterable[str], options: ReadOptions) -> Table: ...

    def ids_and_text(
        self, table: Table, head: pa.Table, names: list[str], options: ReadOptions, is_new: bool
    ) -> tuple[list[str], list[str]]:
        """Of these columns, those that could be the id, the likeliest first, and free text.

        Of data that `is_new` to a model, only names count: it may have a single row.
        """

    def role_of(
        self, table: Table, name: str, cells: pa.ChunkedArray, options: ReadOptions
    ) -> Role: ...

    def encode(
        self,
        table: Table,
        columns: Sequence[Column],
        chunk: pa.Table,
        missing: Sequence[str],
        first_row: int,
    ) -> list[np.ndarray]:
        """For each, (rows, width) numbers: NaN where a value is missing or a category is new."""

    def unseen(self, cells: pa.ChunkedArray, missing: Sequence[str]) -> list[str]:
        """Of cells that matched no category, those that are not missing."""


class _SecondRules:
    trusts_sheet_size = False
    table_of = staticmethod(table_of_samples)
    role_of = staticmethod(role_of)
    encode = staticmethod(encode_columns)
    unseen = staticmethod(unseen_categories)

    def ids_and_text(
        self, table: Table, head: pa.Table, names: list[str], options: ReadOptions, is_new: bool
    ) -> tuple[list[str], list[str]]:
        named = [n for n in names if is_named_like_id(n, loosely=True) or is_named_like_key(n)]
        named = [name for name in named if _is_whole_or_words(table, head[name])]
        if is_new:
            return named, []
        doubtful = [n for n in names if n in named or _may_not_measure(table, head[n])]
        content = table.read(doubtful) if doubtful else head
        kinds = {name: role_of(table, name, content[name], options).kind for name in doubtful}
        text = [name for name in doubtful if kinds[name] == "text"]
        # Text says more than the row numbers that pandas and R write.
        ids = [name for name in doubtful if kinds[name] == "names"]
        ids += [name for name in doubtful if kinds[name] == "key"]
        ids += [name for name in named if is_named_like_id(name, loosely=True) and name not in text]
        return ids, text


def _is_whole_or_words(table: Table, head: pa.ChunkedArray) -> bool:
    if pa.types.is_temporal(head.type):
        return False
    numbers = read_numbers(head, (), table.decimal)
    return not numbers.are_most or not (np.nan_to_num(numbers.values) % 1).any()


def _may_not_measure(table: Table, head: pa.ChunkedArray) -> bool:
    """A quick look at the first rows, which spares most columns of numbers a second reading."""
    if head.null_count == len(head):
        return is_text(head.type)
    if not _is_whole_or_words(table, head):
        return False
    values = as_text(head).drop_null()
    return len(values.unique()) == len(values) or len(read_numbers(head, (), "point").others) > 0


TABLE_RULES: dict[int, TableRules] = {1: FirstRules(), 2: _SecondRules()}
