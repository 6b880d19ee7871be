"""Prepared samples that stay on disk, and are read a few rows at a time."""

import math
import operator
import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from rich import filesize

from training.core.atomic_files import naming_a_full_disk
from training.core.errors import InputError
from training.core.remote import fetch
from training.core.scratch_dir import ScratchDir

SHARD_BYTES = 2**28
ROWS_AT_ONCE = 256


class DiskArray:
    """Is indexed like an array, along its first axis. A pickled one holds none of its rows.

    The files are read and not mapped, so that the rows which have been seen take no memory.
    """

    def __init__(
        self, parts: Iterable[np.ndarray], shape: tuple[int, ...], dtype: np.dtype
    ) -> None:
        """Write `parts`, which together have at most `shape`."""
        self._folder: Path | None = None
        self._folder = self._scratch.folder
        self.dtype = dtype
        self._row_bytes = math.prod(shape[1:]) * dtype.itemsize
        _check_room(self._folder, shape[0] * self._row_bytes)
        self._starts, count = [0], 0
        for part in parts:
            if (count - self._starts[-1]) * self._row_bytes >= SHARD_BYTES:
                self._starts.append(count)
            file = self._file(len(self._starts) - 1)
            with naming_a_full_disk(file), file.open("ab") as shard:
                shard.write(np.ascontiguousarray(part, dtype).data)
            count += len(part)
        self.shape = (count, *shape[1:])
        self.origin: str | None = None
        """A folder or URI with a copy of `files`, from which other machines fetch them."""
        self.retry: Callable[[Callable[[], None]], None] = operator.call
        """Runs each fetch, and may try it again."""

    @property
    def nbytes(self) -> int:
        return len(self) * self._row_bytes

    @property
    def files(self) -> list[Path]:
        return [self._file(shard) for shard in range(len(self._starts))]

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        for start in range(0, len(self), ROWS_AT_ONCE):
            yield from self[start : start + ROWS_AT_ONCE]

    def __getitem__(self, which: int | np.integer | slice | np.ndarray) -> np.ndarray:
        if isinstance(which, int | np.integer):
            return self[np.array([which])][0]
        rows = np.arange(*which.indices(len(self))) if isinstance(which, slice) else which
        samples = np.empty((len(rows), *self.shape[1:]), self.dtype)
        shards = np.searchsorted(self._starts, rows, side="right") - 1
        for shard in np.unique(shards):
            places = np.flatnonzero(shards == shard)
            offsets = (rows[places] - self._starts[shard]) * self._row_bytes
            with self._fetched(shard).open("rb", buffering=0) as file:
                for place, offset in zip(places.tolist(), offsets.tolist(), strict=True):
                    file.seek(offset)
                    if file.readinto(samples[place].data) != self._row_bytes:
                        raise OSError(f"{file.name} has been cut short.")
        return samples

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_scratch"}

    @cached_property
    def _scratch(self) -> ScratchDir:
        return ScratchDir(self._folder)

    def _file(self, shard: int) -> Path:
        return self._scratch.folder / f"{shard:05d}.raw"

    def _fetched(self, shard: int) -> Path:
        file = self._file(shard)
        if self.origin and not file.exists():
            with FileLock(file.with_suffix(".fetching")):  # A node's workers share one copy.
                if not file.exists():
                    self.retry(partial(fetch, self.origin, file))
        return file


Samples = np.ndarray | DiskArray


def _check_room(folder: Path, size: int) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"The decoded images would take {filesize.decimal(size)} in {folder.parent}, which "
            f"has {filesize.decimal(free)} free. Set data.image_size, or point XDG_CACHE_HOME at a "
            "larger disk."
        )
