"""File names, and the one way in which a reader's failure becomes a message."""

import contextlib
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path

from training.core.errors import InputError, listing

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif")
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip", ".zst": "zstd"}


def exists(path: Path) -> bool:
    """Unlike `Path.exists`, this does not raise for text that cannot be a path."""
    return os.path.exists(path)  # noqa: PTH110


def expanded(path: str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on a stray ~)


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


def suffix_of(path: Path) -> str:
    return _uncompressed(path).suffix.lower()


def zipped_table(path: Path) -> str:
    """The name of the one table of text in an archive. Beside another, a .txt is a note."""
    with reading(path, "a zip archive"), zipfile.ZipFile(path) as archive:
        files = [item.filename for item in archive.infolist() if not item.is_dir()]
    files = [name for name in files if not any(map(is_hidden, name.split("/")))]
    surest = (".csv", ".tsv", ".tab", ".data", ".jsonl", ".ndjson")
    for suffixes in (surest, (".txt", ".dat"), (".json",)):
        if tables := [name for name in files if name.lower().endswith(suffixes)]:
            break
    if len(tables) == 1 or (len(files) == 1 and suffix_of(path) in (*surest, ".txt")):
        return (tables or files)[0]
    problem = "several tables" if tables else "no table of text"
    raise InputError(
        f"{path} holds {problem}: {listing(tables or files, 5) or 'nothing'}. Unpack it, and give "
        "the file or the folder."
    )


def stem_of(path: Path) -> str:
    return _uncompressed(path).stem


def is_hidden(name: str) -> bool:
    """Covers .DS_Store, the ._ files and folder that macOS adds, and Excel's lock files."""
    return name.startswith((".", "~$")) or name in ("__MACOSX", "Thumbs.db", "desktop.ini")


@contextlib.contextmanager
def reading(name: str | Path, as_what: str) -> Iterator[None]:
    """Turn a parser's failure into a message. Each library raises its own kinds for a bad file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = str(error).strip().splitlines()[0] if str(error).strip() else type(error).__name__
        raise InputError(f"Cannot read {name} as {as_what}: {cause}") from error
