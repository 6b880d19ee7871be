"""Tells from its name what a file holds."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from training.data.readers.names import is_label_array, is_named_like_id
from training.errors import InputError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif")
DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
TABLE_SUFFIXES = (*DELIMITED_SUFFIXES, ".parquet", ".pq", ".xlsx", ".xlsm")
ARRAY_SUFFIXES = (".npy", ".npz", ".mat")
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip", ".zst": "zstd"}
PICKLE_SUFFIXES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")


def exists(path: Path) -> bool:
    """Unlike `Path.exists`, this does not raise for text that cannot be a path."""
    return os.path.exists(path)  # noqa: PTH110


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


def suffix_of(path: Path) -> str:
    return _uncompressed(path).suffix.lower()


def stem_of(path: Path) -> str:
    return _uncompressed(path).stem


def is_hidden(name: str) -> bool:
    """Covers .DS_Store, the ._ files and folder that macOS adds, and Excel's lock files."""
    return name.startswith((".", "~$")) or name in ("__MACOSX", "Thumbs.db", "desktop.ini")


def is_labels_file(path: Path) -> bool:
    is_data = suffix_of(path) in (*TABLE_SUFFIXES, *ARRAY_SUFFIXES)
    return is_data and is_label_array(stem_of(path))


def is_ids_file(path: Path) -> bool:
    return suffix_of(path) == ".npy" and is_named_like_id(stem_of(path))


def unsupported(path: Path) -> InputError:
    if suffix_of(path) in PICKLE_SUFFIXES:
        return InputError(
            f"{path} is a pickle, which can run code when opened and so is never loaded. "
            "Save the data with numpy.save or as Parquet."
        )
    return InputError(
        f"{path} is not of a type that can be read. Give a folder of images or a file ending in "
        f"{', '.join((*TABLE_SUFFIXES, *ARRAY_SUFFIXES))}."
    )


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
