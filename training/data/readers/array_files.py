"""The named arrays in .npy, .npz, .mat and .mtx files. Nothing here unpickles."""

import math
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from training.core.errors import InputError
from training.core.files import stem_of
from training.data.limits import check_memory, check_values
from training.data.options import ReadOptions

Arrays = dict[str, Any]
"""NumPy arrays and SciPy sparse matrices."""
BYTES_PER_ENTRY = 16


def read_numpy(path: Path, options: ReadOptions) -> Arrays:
    try:
        if zipfile.is_zipfile(path):
            return _archive_arrays(path)
        return {stem_of(path): np.load(path, mmap_mode="r", allow_pickle=False)}
    except ValueError as error:
        if "pickle" not in str(error) and "Python objects" not in str(error):
            raise
        raise InputError(
            f"{path} is not a plain NumPy array. Python objects are stored as a pickle, which is "
            "never loaded; save numbers or text with a plain dtype, such as float32 or str. Pad "
            "series of unequal length with NaN."
        ) from None


def _archive_arrays(path: Path) -> Arrays:
    with np.load(path, allow_pickle=False) as archive:
        members = archive.zip.infolist()
        size = sum(member.file_size for member in members)
        check_memory(str(path), size, "Save it as .npy, which is read in parts.")
        for member in members:
            with archive.zip.open(member) as file:
                is_first = np.lib.format.read_magic(file) == (1, 0)
                formats = np.lib.format
                read = formats.read_array_header_1_0 if is_first else formats.read_array_header_2_0
                _check_shape(path, read(file)[0])
        if {"format", "shape", "data"} <= set(archive):
            from scipy.sparse import load_npz

            return {stem_of(path): load_npz(path)}
        return dict(archive)


def read_matrix_market(path: Path) -> Any:
    from scipy.io import mminfo, mmread

    entries = mminfo(path)[2]
    check_memory(str(path), BYTES_PER_ENTRY * entries, "Use fewer samples.")
    return mmread(path, spmatrix=False)


def read_matlab(path: Path, options: ReadOptions) -> Arrays:
    import h5py
    from pymatreader import read_mat
    from scipy.io import whosmat

    if h5py.is_hdf5(path):
        sizes: list[int] = []
        with h5py.File(path, "r") as file:
            file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
        check_memory(str(path), sum(sizes), "Use fewer samples.")
    else:
        for _, shape, kind in whosmat(path):
            _check_shape(path, () if kind == "sparse" else shape)
    with warnings.catch_warnings(action="ignore"):
        variables = read_mat(str(path))
    named = {name: value for name, value in variables.items() if not name.startswith("__")}
    return dict(pair for name, value in named.items() for pair in _unpacked(name, value))


def _check_shape(path: Path, shape: tuple[int, ...]) -> None:
    """Images keep their 8 bits."""
    check_values(path, math.prod(shape) / (4 if shape[2:] else 1))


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
