"""Matrices that come with names for their samples and features: AnnData, and 10x Genomics."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from training.core.errors import InputError
from training.core.files import stem_of, suffix_of
from training.data.limits import check_memory, check_values
from training.data.options import ReadOptions
from training.data.readers.array_files import Arrays, read_matrix_market
from training.data.readers.array_source import array_source, text_column
from training.data.readers.delimited import read_delimited
from training.data.source import ArrayView, Request, Source
from training.data.tables.table import distinct_names


@dataclass(frozen=True)
class NamedMatrix:
    x: Any
    """With the samples as rows."""
    annotations: dict[str, pa.ChunkedArray]
    """Columns with one value for each sample. The first holds the ids."""
    features: list[str]
    is_turned: bool = False
    """Whether the file has the samples as columns."""

    def source(self, name: str, request: Request) -> Source:
        options, columns = request.options, self.annotations
        upright = options.model_copy(update={"samples": "rows"})
        source = array_source(name, {"X": self.x}, replace(request, options=upright))
        source.columns = list(columns)
        id_column = options.id if options.id and options.id in columns else source.columns[0]
        source.identify(id_column, columns[id_column])
        source.hints = columns.get(request.hints or "")
        if options.labels in columns:
            source.labels = columns[options.labels]
            source.labels_from = f"the column '{options.labels}'"
        if self.is_turned:
            source.notes.append(f"{name}: its columns are the samples.")
        else:
            source.honoured.discard("samples")
        (view,) = source.views
        assert isinstance(view, ArrayView)
        source.views = [replace(view, feature_names=distinct_names(name, self.features)[0])]
        return source


def names_beside(matrix: Path) -> tuple[Path, ...]:
    """Cell Ranger's barcodes and features, if both lie beside this matrix."""
    prefix, found = stem_of(matrix).removesuffix("matrix"), dict[str, Path]()
    for file in matrix.parent.iterdir() if suffix_of(matrix) == ".mtx" else ():
        if suffix_of(file) == ".tsv" and stem_of(file).startswith(prefix):
            found[stem_of(file).removeprefix(prefix).replace("genes", "features")] = file
    return (found["barcodes"], found["features"]) if {"barcodes", "features"} <= {*found} else ()


def read_mtx(path: Path, options: ReadOptions) -> Arrays | NamedMatrix:
    x = read_matrix_market(path)
    if options.samples == "rows" or not (files := names_beside(path)):
        return {stem_of(path): x}
    barcodes, features = (read_delimited(file, ReadOptions(delimiter="\t")) for file in files)
    cells, genes = (grid.rows.filter(grid.ends > 0) for grid in (barcodes, features))
    if x.shape not in ((len(genes), len(cells)), (len(cells), len(genes))):
        raise InputError(
            f"{path} has the shape {x.shape}, but beside it are {len(genes):,} features and "
            f"{len(cells):,} barcodes. To read it alone, set data.samples=rows."
        )
    is_turned = x.shape == (len(genes), len(cells))
    names = pc.list_element(genes, min(1, features.lengths.max() - 1)).to_pylist()
    ids = {"barcode": pc.list_element(cells, 0)}
    return NamedMatrix(x.T if is_turned else x, ids, names, is_turned)


def read_anndata(path: Path, options: ReadOptions) -> NamedMatrix:
    import h5py

    with h5py.File(path, "r") as file:
        if not {"X", "obs", "var"} <= file.keys() or not isinstance(file["obs"], h5py.Group):
            raise InputError(f"{path} has no X, obs and var as anndata 0.8 and later write them.")
        x, obs, var = _matrix(path, file["X"]), file["obs"], file["var"]
        names = [obs.attrs["_index"], *(name for name in obs if not name.startswith("__"))]
        columns = {name: text_column(_values(obs[name])) for name in names}
        features = text_column(_values(var[var.attrs["_index"]])).fill_null("").to_pylist()
    return NamedMatrix(x, columns, features)


def _matrix(path: Path, stored: Any) -> Any:
    from scipy.sparse import csc_array, csr_array

    kind = {"csr_matrix": csr_array, "csc_matrix": csc_array}.get(stored.attrs.get("encoding-type"))
    parts = [stored[name] for name in ("data", "indices", "indptr")] if kind else [stored]
    check_memory(f"X of {path}", sum(part.nbytes for part in parts), "Use fewer cells.")
    if kind is None:
        check_values(path, stored.size)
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
