"""Rows of text cells, as a CSV file or a sheet has them before its header is known."""

import mmap
import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.data.limits import check_columns
from training.data.tables.table import Batches

Cells = list[str]
COMMENT = re.compile(r'"?(#\s|#$|##|//\s|%\s|#\w+[ :=])')
BATCH_CELLS = 2**21
BATCH_ROWS = 2**14
_ROWS = pa.schema({"cells": pa.list_(pa.string())})


@dataclass(frozen=True)
class Grid:
    path: Path
    rows: pa.ChunkedArray
    """A list of cells for each row. They are mapped from a temporary file, and take no memory."""
    notes: list[str] = field(default_factory=list)
    decimal: str | None = "point"
    is_sheet: bool = False
    """A sheet's rows end at their last value, and its numbers have the decimal mark for sure."""
    is_of_lines: bool = False

    @classmethod
    def of(cls, path: Path, rows: Iterable[Cells], **facts: Any) -> "Grid":
        with tempfile.TemporaryFile() as file:
            with pa.ipc.new_stream(file, _ROWS) as writer:
                for batch in _batched(path, rows):
                    writer.write_table(pa.table([batch], _ROWS))
            file.flush()
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return cls(path, pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()[0], **facts)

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

    def columns_of(self, rows: slice, places: list[int]) -> Batches:
        """A table's batches, from the cells at these places in these rows."""

        def batches(positions: list[int]) -> Iterator[pa.RecordBatch]:
            wanted = np.array(places)[positions, None]
            for chunk in self.rows[rows].chunks:
                offsets, count = chunk.offsets.to_numpy(), len(chunk)
                is_absent = wanted >= np.diff(offsets)
                cells = chunk.values.take(
                    pa.array((offsets[:-1] + wanted).ravel(), mask=is_absent.ravel())
                )
                cells = pc.if_else(pc.equal(cells, ""), None, cells)
                columns = [cells.slice(n * count, count) for n in range(len(positions))]
                yield pa.record_batch(columns, list(map(str, positions)))

        return batches


def _filled_cells(rows: pa.ChunkedArray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Chunk by chunk, each filled cell's row and its place in that row."""
    start = 0
    for chunk in rows.chunks:
        offsets = chunk.offsets.to_numpy() - chunk.offsets[0].as_py()
        filled = np.flatnonzero(pc.binary_length(pc.utf8_trim_whitespace(chunk.flatten())))
        own = np.repeat(np.arange(len(chunk)), np.diff(offsets))[filled]
        yield start + own, filled - offsets[own]
        start += len(chunk)


def _batched(path: Path, rows: Iterable[Cells]) -> Iterator[list[Cells]]:
    batch, cells = list[Cells](), 0
    for row in rows:
        check_columns(path.name, len(row))
        batch.append(row)
        cells += len(row)
        if cells >= BATCH_CELLS or len(batch) >= BATCH_ROWS:
            yield batch
            batch, cells = [], 0
    yield batch
