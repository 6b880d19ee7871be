"""The named arrays in .npy, .npz, .mat and .mtx files. Nothing here unpickles."""

import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from training.data.limits import check_memory
from training.data.readers.files import reading, stem_of, suffix_of
from training.errors import InputError

Arrays = dict[str, Any]
"""NumPy arrays and SciPy sparse matrices."""


def read_arrays(path: Path) -> Arrays:
    if suffix_of(path) == ".mat":
        return _matlab_arrays(path)
    if suffix_of(path) == ".mtx":
        from scipy.io import mmread

        with reading(path, "a Matrix Market file"):
            return {stem_of(path): mmread(path, spmatrix=False)}
    with reading(path, "NumPy arrays"):
        try:
            if zipfile.is_zipfile(path):
                return _archive_arrays(path)
            return {stem_of(path): np.load(path, mmap_mode="r", allow_pickle=False)}
        except ValueError as error:
            if "pickle" not in str(error) and "Python objects" not in str(error):
                raise
            raise InputError(
                f"{path} is not a plain NumPy array. Python objects are stored as a pickle, which "
                "is never loaded; save numbers or text with a plain dtype, such as float32 or str."
            ) from None


def _archive_arrays(path: Path) -> Arrays:
    with np.load(path, allow_pickle=False) as archive:
        size = sum(member.file_size for member in archive.zip.infolist())
        check_memory(str(path), size, "Save it as .npy, which is read in parts.")
        if {"format", "shape", "data"} <= set(archive):
            from scipy.sparse import load_npz

            return {stem_of(path): load_npz(path)}
        return dict(archive)


def _matlab_arrays(path: Path) -> Arrays:
    from pymatreader import read_mat

    with reading(path, "a MATLAB file"), warnings.catch_warnings(action="ignore"):
        variables = read_mat(str(path))
    named = {name: value for name, value in variables.items() if not name.startswith("__")}
    return dict(pair for name, value in named.items() for pair in _unpacked(name, value))


def _unpacked(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Open structs, and cells that hold matrices, into arrays named as MATLAB would name them."""
    if isinstance(value, dict):
        for field, item in value.items():
            yield from _unpacked(f"{name}.{field}", item)
    elif isinstance(value, list) and any(np.ndim(item) > 0 for item in value):
        for position, item in enumerate(value, start=1):
            yield from _unpacked(f"{name}{{{position}}}", item)
    else:
        yield name, value if hasattr(value, "shape") else np.asarray(value)
