"""Rows of text cells, as a CSV file or a sheet has them before its header is known."""

import mmap
import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.data.limits import check_columns

Cells = list[str]
COMMENT = re.compile(r'"?(#\s|#$|##|//\s|%\s|#\w+[ :=])')
PART_LENGTH = 2**15
BATCH_BYTES = 2**24
_ROWS = pa.schema({"cells": pa.list_(pa.string())})


@dataclass(frozen=True)
class Grid:
    path: Path
    rows: pa.ChunkedArray
    """A list of cells for each row."""
    notes: list[str] = field(default_factory=list)
    decimal: str | None = "point"
    is_sheet: bool = False
    """A sheet's rows end at their last value, and its numbers have the decimal mark for sure."""
    is_of_lines: bool = False

    @classmethod
    def of(cls, path: Path, parts: Iterator[list[Cells] | pa.Array], **facts: Any) -> "Grid":
        """Each of the `parts` is a few rows."""
        return cls(path, _spooled(_ROWS, _batches(path, parts))[0], **facts)

    @cached_property
    def lengths(self) -> np.ndarray:
        return pc.list_value_length(self.rows).to_numpy()

    @cached_property
    def ends(self) -> np.ndarray:
        """For each row, the number of cells up to its last filled one. A blank row has 0."""
        ends = np.zeros(len(self.rows), int)
        for rows, places in _filled_cells(self.rows):
            ends[rows] = places + 1
        return ends

    def filled_places(self, rows: slice) -> set[int]:
        return {n for _, places in _filled_cells(self.rows[rows]) for n in np.unique(places)}

    def columns(self, rows: slice, places: list[int], names: list[str]) -> pa.Table:
        """The cells at these places in these rows, with null for an empty one."""
        schema, wanted = pa.schema(dict.fromkeys(names, pa.string())), np.array(places)[:, None]

        def turned(chunk: pa.Array) -> pa.RecordBatch:
            offsets, count = chunk.offsets.to_numpy(), len(chunk)
            is_absent = wanted >= np.diff(offsets)
            at = np.where(is_absent, 0, offsets[:-1] + wanted).ravel()
            is_empty = np.append(pc.binary_length(chunk.values), 0) == 0
            cells = chunk.values.take(pa.array(at, mask=is_absent.ravel() | is_empty[at]))
            return pa.record_batch(
                [cells.slice(n * count, count) for n in range(len(names))], schema
            )

        step = max(1, BATCH_BYTES // 8 // len(places))
        chunks = self.rows[rows].chunks
        parts = (chunk[n : n + step] for chunk in chunks for n in range(0, len(chunk), step))
        return _spooled(schema, map(turned, parts))


def _spooled(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> pa.Table:
    """A table that is mapped from a temporary file, and so may be larger than the memory."""
    with tempfile.TemporaryFile() as file:
        with pa.ipc.new_stream(file, schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()


def _filled_cells(rows: pa.ChunkedArray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Chunk by chunk, each filled cell's row and its place in that row."""
    start = 0
    for chunk in rows.chunks:
        offsets = chunk.offsets.to_numpy() - chunk.offsets[0].as_py()
        filled = np.flatnonzero(pc.binary_length(pc.utf8_trim_whitespace(chunk.flatten())))
        own = np.repeat(np.arange(len(chunk)), np.diff(offsets))[filled]
        yield start + own, filled - offsets[own]
        start += len(chunk)


def in_parts(rows: Iterator[Any]) -> Iterator[list[Any]]:
    """A few rows at a time, so that Python's strings never add up."""
    count = 1
    while part := list(islice(rows, count)):
        yield part
        count = min(2 * count, max(1, PART_LENGTH // (1 + max(map(len, part)))))


def _batches(path: Path, parts: Iterator[list[Cells] | pa.Array]) -> Iterator[pa.RecordBatch]:
    held, size = [pa.array([], _ROWS.types[0])], 0
    for part in parts:
        held.append(part if isinstance(part, pa.Array) else pa.array(part, _ROWS.types[0]))
        check_columns(path.name, pc.max(pc.list_value_length(held[-1])).as_py())
        size += held[-1].nbytes
        if size >= BATCH_BYTES:
            yield pa.record_batch([pa.concat_arrays(held)], _ROWS)
            held, size = held[:1], 0
    yield pa.record_batch([pa.concat_arrays(held)], _ROWS)
