"""Tells from its name what a file holds."""

import contextlib
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path

from training.data.readers.names import is_label_array, is_named_like_id
from training.errors import InputError, listing

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif")
DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".data", ".dat")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
FEATHER_SUFFIXES = (".feather", ".arrow")
TABLE_SUFFIXES = (
    *(*DELIMITED_SUFFIXES, *JSON_SUFFIXES, ".parquet", ".pq"),
    *(*FEATHER_SUFFIXES, *WORKBOOK_SUFFIXES),
)
ARRAY_SUFFIXES = (".npy", ".npz", ".mat", ".mtx", ".h5ad")
VIEW_SUFFIXES = (
    ".csv",
    ".tsv",
    ".tab",
    ".parquet",
    ".pq",
    *WORKBOOK_SUFFIXES,
    ".npy",
    ".npz",
    ".mat",
)
"""What counts as data in a folder. Text and JSON there are mostly notes and settings."""

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip", ".zst": "zstd"}
PICKLE_SUFFIXES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")


def exists(path: Path) -> bool:
    """Unlike `Path.exists`, this does not raise for text that cannot be a path."""
    return os.path.exists(path)  # noqa: PTH110


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


def suffix_of(path: Path) -> str:
    return _uncompressed(path).suffix.lower()


def format_of(path: Path) -> str:
    """Its suffix or, if a .zip's name does not show one, that of the table in it."""
    if path.suffix.lower() == ".zip" and suffix_of(path) not in (*TABLE_SUFFIXES, *ARRAY_SUFFIXES):
        return Path(zipped_table(path)).suffix.lower()
    return suffix_of(path)


def zipped_table(path: Path) -> str:
    """The name of the one table of text in an archive. Beside another, a .txt is a note."""
    with reading(path, "a zip archive"), zipfile.ZipFile(path) as archive:
        files = [item.filename for item in archive.infolist() if not item.is_dir()]
    files = [name for name in files if not any(map(is_hidden, name.split("/")))]
    for suffixes in (
        (".csv", ".tsv", ".tab", ".data", ".jsonl"),
        DELIMITED_SUFFIXES,
        JSON_SUFFIXES,
    ):
        if tables := [name for name in files if name.lower().endswith(suffixes)]:
            break
    if len(tables) == 1 or (len(files) == 1 and suffix_of(path) in DELIMITED_SUFFIXES):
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


def is_labels_file(path: Path) -> bool:
    is_data = suffix_of(path) in (*VIEW_SUFFIXES, ".txt")
    return is_data and is_label_array(stem_of(path))


def is_ids_file(path: Path) -> bool:
    return suffix_of(path) == ".npy" and is_named_like_id(stem_of(path))


def unsupported(path: Path) -> InputError:
    if suffix_of(path) in PICKLE_SUFFIXES:
        return InputError(
            f"{path} is a pickle, which can run code when opened and so is never loaded. "
            "Save the data with numpy.save or as Parquet."
        )
    if suffix_of(path) in (".xls", ".ods", ".numbers"):
        return InputError(
            f"{path} is a workbook of a kind that is not read. Save it as .xlsx or CSV."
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
