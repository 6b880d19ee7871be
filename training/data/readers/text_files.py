"""Opens a text file, which may be compressed."""

import contextlib
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import fsspec

from training.core.errors import InputError
from training.core.files import COMPRESSIONS, zipped_table
from training.data.limits import check_memory

SAMPLED_BYTES = 2**26


@contextlib.contextmanager
def opened_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    with path.open("rb") as file:
        try:
            codec = "utf-8-sig" if encoding == "utf-8" else encoding
            yield io.TextIOWrapper(_unpacked(path, file), codec)
        except UnicodeError:
            raise InputError(
                f"{path} is not {encoding} text. Name its encoding: --set data.encoding=cp1252 "
                "for Excel's plain CSV, or utf-16 for its Unicode text."
            ) from None


def check_unpacked_size(path: Path, memory_per_byte: float) -> None:
    """Judge it from the start of the file, so that one which expands vastly is refused at once."""
    size, unpacked = path.stat().st_size, 0
    if path.suffix.lower() not in COMPRESSIONS:
        return check_memory(str(path), int(memory_per_byte * size), "Save it as Parquet.")
    with path.open("rb") as file, _unpacked(path, file) as content:
        while (count := len(content.read(SAMPLED_BYTES))) and not file.closed:
            unpacked += count
            share_read = file.tell() / size if count == SAMPLED_BYTES else 1
            needed = int(memory_per_byte * unpacked / share_read)
            check_memory(f"{path}, unpacked,", needed, "Save it as Parquet.")
    return None


def _unpacked(path: Path, file: IO[bytes]) -> IO[bytes]:
    compression = COMPRESSIONS.get(path.suffix.lower())
    if compression == "zip":
        return zipfile.ZipFile(file).open(zipped_table(path))
    return fsspec.compression.compr[compression](file, mode="rb") if compression else file
