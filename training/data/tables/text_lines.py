"""The lines of a text file, which may be compressed."""

import contextlib
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import fsspec

from training.data.readers.files import COMPRESSIONS, reading, zipped_table
from training.errors import InputError

LONGEST_LINE = 2**23


@contextlib.contextmanager
def opened_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    with reading(path, "text"), path.open("rb") as file:
        try:
            yield io.TextIOWrapper(
                _unpacked(path, file), "utf-8-sig" if encoding == "utf-8" else encoding
            )
        except UnicodeError:
            raise _wrong_encoding(path, encoding) from None


def text_lines(path: Path, encoding: str) -> Iterator[str]:
    with opened_text(path, encoding) as text:
        for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), "")):
            if number == 0 and "\0" in line:
                raise _wrong_encoding(path, encoding)
            yield line


def _unpacked(path: Path, file: IO[bytes]) -> IO[bytes]:
    compression = COMPRESSIONS.get(path.suffix.lower())
    if compression == "zip":
        return zipfile.ZipFile(file).open(zipped_table(path))
    return fsspec.compression.compr[compression](file, mode="rb") if compression else file


def _wrong_encoding(path: Path, encoding: str) -> InputError:
    return InputError(
        f"{path} is not {encoding} text. Name its encoding: --set data.encoding=cp1252 for "
        "Excel's plain CSV, or utf-16 for its Unicode text."
    )
