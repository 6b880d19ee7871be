"""The file formats, by suffix. A reader returns what its file holds, and infers nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from training.core.errors import InputError
from training.core.files import reading, suffix_of, zipped_table
from training.data.options import ReadOptions
from training.data.readers.array_files import Arrays, read_matlab, read_numpy
from training.data.readers.arrow_tables import read_feather, read_parquet
from training.data.readers.delimited import read_delimited
from training.data.readers.json_tables import read_json
from training.data.readers.named_matrices import NamedMatrix, read_anndata, read_mtx
from training.data.readers.workbooks import read_workbook
from training.data.tables.grid import Grid
from training.data.tables.table import Table

Content = Grid | Table | Arrays | NamedMatrix


@dataclass(frozen=True)
class Format:
    name: str
    """Completes the sentence "Cannot read FILE as …"."""
    read: Callable[[Path, ReadOptions], Content]
    keys: tuple[str, ...] = ()
    """Those under `data` that its reader honours."""
    counts_in_folder: bool = True
    """If not, a folder's files of this kind are read only where it holds no other data."""


_OF_TEXT = ("delimiter", "encoding", "header", "skip_rows")
_WORKBOOK = Format("an Excel workbook", read_workbook, ("header", "sheet", "skip_rows"))

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), Format("a table", read_delimited, _OF_TEXT)),
    **dict.fromkeys((".txt", ".data", ".dat"), Format("a table", read_delimited, _OF_TEXT, False)),
    **dict.fromkeys(
        (".json", ".jsonl", ".ndjson"), Format("JSON", read_json, ("encoding",), False)
    ),
    **dict.fromkeys((".parquet", ".pq"), Format("Parquet", read_parquet)),
    **dict.fromkeys((".feather", ".arrow"), Format("Feather", read_feather, (), False)),
    **dict.fromkeys((".xlsx", ".xlsm"), _WORKBOOK),
    **dict.fromkeys((".npy", ".npz"), Format("NumPy arrays", read_numpy)),
    ".mat": Format("a MATLAB file", read_matlab),
    ".mtx": Format("a Matrix Market file", read_mtx, (), False),
    ".h5ad": Format("an AnnData file", read_anndata, (), False),
}


def format_of(path: Path) -> Format:
    """By its suffix or, if a .zip's name does not show one, by that of the table in it."""
    suffix = suffix_of(path)
    if suffix not in FORMATS and path.suffix.lower() == ".zip":
        suffix = Path(zipped_table(path)).suffix.lower()
    if suffix in FORMATS:
        return FORMATS[suffix]
    if suffix in (".pkl", ".pickle", ".pt", ".pth", ".joblib"):
        raise InputError(
            f"{path} is a pickle, which can run code when opened and so is never loaded. "
            "Save the data with numpy.save or as Parquet."
        )
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(
            f"{path} is a workbook of a kind that is not read. Save it as .xlsx or CSV."
        )
    raise InputError(
        f"{path} is not of a type that can be read. Give a folder of images or a file ending in "
        f"{', '.join(FORMATS)}."
    )


def read_file(path: Path, options: ReadOptions) -> Content:
    kind = format_of(path)
    with reading(path, kind.name):
        return kind.read(path, options)
