"""Labels or hints that sit in a file of their own, or come as an object from Python."""

from collections.abc import Mapping, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.core.errors import InputError, listing
from training.data.joining import NO_SAMPLE, Match, has_key, is_counter, repeated_id, samples_of
from training.data.names import is_label_array, is_label_column
from training.data.options import ReadOptions
from training.data.readers.array_source import text_column
from training.data.readers.arrow_tables import frame_table
from training.data.readers.formats import read_file
from training.data.source import INDEX, Source
from training.data.tables.cells import as_mask, as_text, folded, one_spelling
from training.data.tables.grid import Grid
from training.data.tables.header import table_of
from training.data.tables.inference import keys_by_name
from training.data.tables.table import Table
from training.data.tables.table_source import labels_in


@dataclass(frozen=True)
class Labels:
    """Labels with the keys that came with them, before they are joined to the samples."""

    own: Source
    table: Table | None = None
    is_bare: bool = False
    """Whether they may be matched by position to samples that have ids."""

    @classmethod
    def of_object(cls, values: Any, source: Source) -> "Labels":
        """A Series brings its index, which counts only if the data has the same one."""
        if not hasattr(values, "to_frame"):
            array = np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
            return cls._of_array("labels", array)
        found = cls._of_table(frame_table("labels", values.to_frame("label")), source)
        index, numbers = source.keys.get(INDEX), pa.array(map(str, range(source.count)))
        is_shuffled = index is not None and not is_counter(index)
        if is_shuffled and not found.own.keys and as_mask(pc.is_in(index, numbers)).all():
            raise InputError(
                "labels: the data's index is shuffled and theirs is not, so they could be matched "
                "in two ways. Give labels.loc[data.index], or labels.to_numpy() for their order."
            )
        theirs = found.own.keys.get(INDEX, numbers)
        if index is None and source.is_table:
            _check_not_shuffled(
                "labels", theirs, source.count, "labels.sort_index(), or labels.to_numpy()"
            )
        if index is None and all(key.isdigit() for key in theirs[:9].to_pylist()):
            found.own.keys.pop(INDEX, None)
        return cls(found.own, is_bare=found.own.id_column in (None, INDEX) or source.ids is None)

    @classmethod
    def of_hints(cls, values: Any, source: Source) -> "Labels":
        """A DataFrame is like a file. A mapping's keys, and a short Series' index, are ids."""
        import pandas as pd

        if isinstance(values, Sized) and not len(values):
            raise InputError("hints: there are none. To drop the stored ones, give 'none'.")
        if isinstance(values, Mapping):
            values = pd.Series(list(values.values()), list(values), dtype=object).map(str, "ignore")
        elif isinstance(values, pd.DataFrame) and values.shape[1] > 1:
            return cls._of_table(frame_table("hints", values), source)
        elif isinstance(values, pd.DataFrame) and values.shape[1]:
            values = values.iloc[:, 0]
        if not isinstance(values, pd.Series) or len(values) >= source.count:
            return cls.of_object(values, source)
        column = text_column(values.to_numpy(object, na_value=None))
        own, ids = Source("hints", len(values), labels=column), text_column(values.index.to_numpy())
        is_index = INDEX in source.keys and as_mask(pc.is_in(ids, source.keys[INDEX])).all()
        own.identify(INDEX if is_index else source.id_column or "id", ids)
        return cls(own)

    @classmethod
    def of_file(cls, path: Path, source: Source, options: ReadOptions) -> "Labels":
        plain = ReadOptions(encoding=options.encoding)
        content = read_file(path, plain)
        if isinstance(content, Grid) and content.ends.max(initial=0) == 1:
            return cls._of_array(path.name, _lines_without_header(content, source))
        if isinstance(content, Grid):
            table = table_of(content, plain)
            if source.ids is not None and source.ids.index(table.columns[0]).as_py() >= 0:
                table = table_of(content, ReadOptions(header=False))
            return cls._of_table(table, source)
        if isinstance(content, Table):
            return cls._of_table(content, source)
        arrays = content if isinstance(content, dict) else {}
        if len(named := list(filter(is_label_array, arrays)) or list(arrays)) != 1:
            raise InputError(f"{path} should hold one array of labels, but has {listing(arrays)}.")
        return cls._of_array(path.name, arrays[named[0]])

    @classmethod
    def _of_array(cls, name: str, array: np.ndarray) -> "Labels":
        if array.ndim == 0 or array.size != max(array.shape):
            raise InputError(f"{name}: the shape {array.shape} is not one label per sample.")
        return cls(Source(name, array.size, labels=text_column(array)), is_bare=True)

    @classmethod
    def _of_table(cls, table: Table, source: Source) -> "Labels":
        shared = {name.lower() for name in source.keys}
        columns = [n for n in table.columns if not table.is_saved_index(n) and n != table.index]
        keys = [n for n in columns if n.lower() in shared] + keys_by_name(
            table, columns, source.schema
        )
        named = [n for n in columns if is_label_column(n) or is_label_array(n)]
        named.sort(key=lambda name: name.lower() != "label")
        if not named and len(columns) > 2:
            raise InputError(
                f"{table.name}: which of {listing(columns)} holds the labels? Call that one "
                "'label'."
            )
        label = (named or [n for n in columns if n not in keys] or columns)[0 if named else -1]
        others = [name for name in columns if name != label]
        keys = [*filter(None, [table.index]), *(n for n in keys if n != label)] or others[:1]
        keys.sort(key=lambda name: (name.lower() != "id", name.lower() not in shared))
        own = Source(table.name, table.count, labels=labels_in(table, label))
        own.keys = {name: as_text(table.column(name)) for name in keys}
        for index in filter(table.is_saved_index, table.columns):
            own.keys.setdefault(INDEX, as_text(table.column(index)))
        for name, ids in list(own.keys.items())[:1]:
            own.identify(name, ids)
        return cls(own, table, is_bare=not keys and (not own.keys or is_counter(own.keys[INDEX])))

    def joined_to(
        self, source: Source, *, are_hints: bool = False
    ) -> tuple[pa.ChunkedArray, Match]:
        """Return a label or null for each sample, and the sample of each of its own rows."""
        own = self.own
        assert own.labels is not None
        labels = source.schema.missing.among_labels(own.labels)
        is_used = as_mask(labels.is_valid())
        if (
            source.id_column
            and source.count > 10
            and as_mask(pc.is_in(labels, source.ids)).all()
            and pc.count_distinct(labels).as_py() == len(labels)
        ):
            raise InputError(f"{own.name} holds the samples' ids, and no column of labels.")
        if not is_used.any():
            return pa.chunked_array([pa.nulls(source.count, pa.string())]), Match(np.zeros(0, int))
        match = self._match(source, is_used, are_hints)
        rows, unknown = (
            np.flatnonzero(is_used & mask) for mask in (match.samples >= 0, match.samples < 0)
        )
        if match.keys is not None and len(unknown):
            problem = f"{own.name}: '{match.keys[int(unknown[0])]}' is not an id of the data"
            if are_hints or (own.id_column == INDEX and len(rows) < source.count):
                raise InputError(f"{problem}, such as '{source.ids_at(np.zeros(1, int))[0]}'.")
            if len(rows) < source.count:
                source.warnings.append(f"{problem}. {len(unknown):,} such label(s) are left out.")
        counts = np.bincount(match.samples[match.samples >= 0])
        if match.keys is not None and not are_hints and counts.max(initial=0) > 1:
            raise repeated_id(
                own.name, match.keys[int(np.argmax(match.samples == counts.argmax()))].as_py()
            )
        chosen = np.full(source.count, NO_SAMPLE)
        chosen[match.samples[rows]] = rows
        spelt = folded(one_spelling(labels))
        differs = as_mask(pc.not_equal(spelt.take(rows), spelt.take(chosen[match.samples[rows]])))
        if match.keys is not None and differs.any():
            key = match.keys[int(rows[differs.argmax()])]
            raise InputError(f"{own.name}: the id '{key}' has two different labels.")
        return labels.take(pa.array(chosen, mask=chosen < 0)), match

    def _match(self, source: Source, is_used: np.ndarray, are_hints: bool) -> Match:
        own, total = self.own, source.count + len(source.other_rows)
        has_own_row = "row" in own.keys and "row" not in source.keys
        are_unsound = (
            source.ids is not None and pc.count_distinct(source.ids).as_py() < source.count
        )
        by_row = has_own_row and (are_unsound or own.id_column == "row")
        is_indexed = own.id_column == INDEX and INDEX in source.keys
        if by_row or not (self.is_bare or has_key(source) or is_indexed):
            return self._by_row_number(
                source, "row" if by_row else own.id_column, is_used, are_hints
            )
        if (
            self.is_bare
            and not own.keys
            and own.count not in (source.count, total, _filled(source))
        ):
            raise InputError(
                f"{own.name}: there are {own.count:,} labels for {source.count:,} samples. Give "
                "one per sample, or a table of ids and labels."
            )
        return samples_of(source, own, is_used, is_bare=self.is_bare)

    def _by_row_number(
        self, source: Source, key: str | None, is_used: np.ndarray, are_hints: bool
    ) -> Match:
        """Samples without ids are known by their row, from 0. A complete list may count from 1."""
        own, total = self.own, source.count + len(source.other_rows)
        keys = own.keys[key or INDEX]
        if key == INDEX:
            _check_not_shuffled(own.name, keys, source.count, "them sorted by it, or without it,")
        for first in (0, 1):
            numbers = pa.chunked_array([first + np.arange(total)]).cast(pa.string())
            is_known = as_mask(pc.is_in(one_spelling(keys), numbers))
            is_whole = pc.count_distinct(keys).as_py() >= source.count
            is_sure = is_whole or (first == 0 and (are_hints or keys.index("0").as_py() >= 0))
            if is_known[is_used].all() and is_sure:
                numbered = Source(source.name, source.count)
                numbered.identify("id", numbers.take(source.rows))
                given = Source(own.name, own.count)
                given.identify("id", keys)
                return samples_of(numbered, given, is_used, is_bare=False)
        example = keys.filter(is_used)[int(np.argmin(is_known[is_used]))]
        raise InputError(
            f"{own.name} gives labels by id, such as '{example}', but the data has no ids, and its "
            f"rows count from 0 to {total - 1:,}. Name its id column with --set data.id=NAME. Or, "
            "if both are in the same order, give a file with the labels alone."
        )


def _check_not_shuffled(name: str, index: pa.ChunkedArray, count: int, remedy: str) -> None:
    """The data may have been shuffled alike and have lost its index, or never been shuffled."""
    numbers = pa.array(np.arange(count + 1)).cast(pa.string())
    are_rows = len(index) == count and as_mask(pc.is_in(index, numbers)).all()
    if are_rows and (np.diff(index.cast(pa.int64())) < 0).any():
        raise InputError(
            f"{name}: their index is shuffled and the data's is not, so they could be matched in "
            f"two ways. Give {remedy} for their order."
        )


def _filled(source: Source) -> int:
    return source.count - (0 if source.is_blank is None else int(source.is_blank.sum()))


def _lines_without_header(grid: Grid, source: Source) -> np.ndarray:
    """One column of words shows no header by itself. The number of samples helps to tell."""
    cells = [row[0].strip() if row else "" for row in grid.rows.to_pylist()]
    filled, counts = (
        int(np.flatnonzero(grid.ends)[-1]) + 1,
        {source.count, source.count + len(source.other_rows)},
    )
    first, occurrences = cells[0], pc.value_counts(pa.array(cells[1:], pa.string()))
    is_once = bool(first) and first not in cells[1:]
    others_recur = len(cells) > 10 and pc.min(
        occurrences.field("counts").filter(pc.not_equal(occurrences.field("values"), ""))
    ).as_py() not in (None, 1)
    is_header = len(cells) - 1 in counts and (is_once or filled == len(cells))
    is_header = is_header or (is_once and is_label_array(first))
    if is_once and others_recur and not is_header and filled in counts:
        raise InputError(
            f"{grid.path.name}: its first line, '{first}', could be a header or a label. As a "
            "header it leaves one label too few. As a label, put a line `label` above it."
        )
    start = int(is_header or (is_once and others_recur))
    fitting = [count for count in counts if filled - start <= count <= len(cells) - start]
    return np.array(cells[start : start + max(fitting)] if fitting else cells[start:filled], str)
