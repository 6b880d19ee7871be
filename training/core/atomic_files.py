"""Writes a local file so that a reader, a kill or a power cut finds all of it or none of it."""

import contextlib
import errno
import os
import re
import uuid
from collections.abc import Iterator
from pathlib import Path

# Parquet readers pass over names that start with a dot.
PARTIAL_NAME = re.compile(r"\.[0-9a-f]{32}\.partial")


class DiskFull(OSError):
    """There is no room for a file. The message names it."""


@contextlib.contextmanager
def atomic_write(file: Path) -> Iterator[Path]:
    """Yield a temporary path. What is written there replaces `file` once it is on the disk."""
    partial = file.with_name(f".{uuid.uuid4().hex}.partial")
    with naming_a_full_disk(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            _flush(partial)
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)
    # So that a later write or deletion cannot outlast this one. Not every file system allows it.
    with contextlib.suppress(OSError):
        _flush(file.parent)


@contextlib.contextmanager
def naming_a_full_disk(file: Path) -> Iterator[None]:
    """The operating system's error for a failed write does not say which file it was."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise DiskFull(
            f"The disk is full: there is no room for {file}. Free some space, and give the same "
            "command again."
        ) from error


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
