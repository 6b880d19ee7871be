"""AnnData's .h5ad: the matrix `X`, with `obs` for ids and labels and `var` for feature names."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from training.data.limits import check_memory
from training.data.readers.array_source import array_source, text_column
from training.data.readers.files import reading
from training.data.source import ArrayView, Request, Source
from training.data.tables.table import distinct_names
from training.errors import InputError


def anndata_source(path: Path, request: Request) -> Source:
    import h5py

    options = request.options
    with reading(path, "an AnnData file"), h5py.File(path, "r") as file:
        if not {"X", "obs", "var"} <= file.keys() or not isinstance(file["obs"], h5py.Group):
            raise InputError(f"{path} has no X, obs and var as anndata 0.8 and later write them.")
        source = array_source(path.name, {"X": _matrix(path, file["X"])}, request)
        obs, var = file["obs"], file["var"]
        source.columns = list(obs)
        id_column = options.id if options.id in source.columns else obs.attrs["_index"]
        source.ids, source.id_columns = text_column(_values(obs[id_column])), [id_column]
        if options.labels in source.columns:
            source.labels = text_column(_values(obs[options.labels]))
            source.labels_from = f"the column '{options.labels}' of obs"
        names = text_column(_values(var[var.attrs["_index"]])).fill_null("").to_pylist()
    (view,) = source.views
    assert isinstance(view, ArrayView)
    source.views = [replace(view, feature_names=distinct_names(path.name, names)[0])]
    return source


def _matrix(path: Path, stored: Any) -> Any:
    from scipy.sparse import csc_array, csr_array

    kind = {"csr_matrix": csr_array, "csc_matrix": csc_array}.get(stored.attrs.get("encoding-type"))
    parts = [stored[name] for name in ("data", "indices", "indptr")] if kind else [stored]
    check_memory(f"X of {path}", sum(part.nbytes for part in parts), "Use fewer cells.")
    if kind is None:
        return stored[:]
    matrix = kind(tuple(part[:] for part in parts), shape=tuple(stored.attrs["shape"]))
    matrix.check_format()
    return matrix


def _values(stored: Any) -> np.ndarray:
    """A column is an array, or a group for categories or for values with gaps."""
    if not hasattr(stored, "keys"):
        return stored[:]
    if "codes" in stored:
        return np.array([*_values(stored["categories"]), None], dtype=object)[stored["codes"][:]]
    values = stored["values"][:].astype(object)
    values[stored["mask"][:]] = None
    return values
