"""The largest data that is accepted. Each is checked before the work that it would slow."""

import sys
from pathlib import Path

import psutil
from rich import filesize

from training.core.errors import InputError

MAX_TABLE_COLUMNS = 30_000
MAX_FEATURES = 200_000
MAX_SPARSE_FEATURES = 20_000_000
REDUCED_WIDTH = 100
"""Of a large sparse matrix, once it is reduced."""
MAX_VIEWS = 64
MAX_CATEGORIES = 100
MAX_SKIPPED_SHARE = 0.1
SHARE_OF_MEMORY = 0.4
STREAMED_SHARE_OF_MEMORY = 0.2
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_columns(name: str, count: int) -> None:
    if count > MAX_TABLE_COLUMNS:
        raise InputError(
            f"{name} has {count:,} columns; the limit for a table is {MAX_TABLE_COLUMNS:,}. "
            f"An array or a Parquet list column may have {MAX_FEATURES:,} features."
        )


def check_views(count: int) -> None:
    if count > MAX_VIEWS:
        raise InputError(
            f"A list of {count:,} files or arrays is taken as views of the same samples, and the "
            f"limit is {MAX_VIEWS}. If each is a sample, stack them into one array."
        )


def check_features(name: str, count: int, *, is_sparse: bool = False) -> None:
    if count > (most := MAX_SPARSE_FEATURES if is_sparse else MAX_FEATURES):
        raise InputError(
            f"{name} has {count:,} features; the limit is {most:,}. Reduce them first."
        )


def _total_memory() -> int:
    """psutil gives the host's, of which a container or a process may be allowed far less."""
    stated = [file.read_text().strip() for file in map(Path, CONTAINER_LIMITS) if file.exists()]
    limits = [int(limit) for limit in stated if limit != "max"]
    if sys.platform == "linux":
        limits += [psutil.Process().rlimit(n)[0] for n in (psutil.RLIMIT_DATA, psutil.RLIMIT_AS)]
    return min([psutil.virtual_memory().total, *(limit for limit in limits if limit > 0)])


def crowds_memory(size: int) -> bool:
    return size > STREAMED_SHARE_OF_MEMORY * _total_memory()


def check_memory(what: str, size: int, remedy: str) -> None:
    """Prepared data is held twice: by the driver, and in the memory that the trials share."""
    allowed = int(SHARE_OF_MEMORY * _total_memory())
    if size > allowed:
        raise InputError(
            f"{what} would take {filesize.decimal(size)}; the limit is {SHARE_OF_MEMORY:.0%} of "
            f"this machine's memory, {filesize.decimal(allowed)}. {remedy}"
        )


def check_values(name: object, count: float) -> None:
    """Refuse data from its shape alone. Each value becomes a float32."""
    check_memory(f"The values of {name}", int(4 * count), "Use fewer samples, or fewer features.")
