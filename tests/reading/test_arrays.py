import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import torch

from training.core.errors import InputError
from training.data.options import ReadOptions
from training.data.readers.reading import open_source
from training.data.source import Request

from support import blobs, read

X, Y = blobs(12, features=4)
WIDE = blobs(12, features=20, seed=1)[0]
BOTH = np.hstack([X, WIDE])


def cell(*matrices):
    cells = np.empty((1, len(matrices)), dtype=object)
    for position, matrix in enumerate(matrices):
        cells[0, position] = matrix
    return cells


def test_files_and_objects_give_the_same_vectors():
    np.save("x.npy", X)
    np.save("big_endian.npy", X.astype(">f8"))
    scipy.sparse.save_npz("sparse.npz", scipy.sparse.csc_matrix(X))
    objects = (X, X.tolist(), torch.tensor(X, requires_grad=True), scipy.sparse.csr_array(X))
    for data in ("x.npy", "big_endian.npy", "sparse.npz", *objects):
        np.testing.assert_array_equal(read(data).x, X)


@pytest.mark.parametrize("name", ["y", "Y", "labels"])
def test_an_array_named_like_labels_is_never_a_feature(name):
    np.savez("d.npz", x=X, ids=np.arange(100, 112), **{name: Y[:, None] + 1})
    found = read("d.npz")
    np.testing.assert_array_equal(found.x, X)
    assert found.labels[:4] == ["1", "2", "3", "1"]
    assert found.ids[0] == "100"


@pytest.mark.parametrize(
    "variables",
    [
        {"X1": X, "X2": WIDE, "Y": Y[None]},
        {"X": cell(X, WIDE), "Y": Y[:, None]},
        {"X": cell(X.T, WIDE.T), "Y": Y[:, None]},
        {"X": cell(X.T, WIDE.T).T},
        {"data": cell(scipy.sparse.csc_matrix(X.astype(float)), WIDE), "gt": Y},
    ],
)
def test_matlab_layouts(variables):
    scipy.io.savemat("d.mat", variables)
    found = read("d.mat")
    np.testing.assert_array_equal(found.x, BOTH)
    assert "2 views of 4, 20" in found.text


def test_matlab_7_3():
    with h5py.File("d.mat", "w", userblock_size=512) as file:

        def store(name, values, kind="double", **options):
            file.create_dataset(name, data=values, **options).attrs["MATLAB_class"] = np.bytes_(
                kind
            )
            return file[name].ref

        views = [store(f"#refs#/{i}", view.T.astype(float)) for i, view in enumerate((X, WIDE))]
        store("X", [[view] for view in views], "cell", dtype=h5py.ref_dtype)
        store("Y", Y[None].astype(float))
    with Path("d.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    found = read("d.mat")
    np.testing.assert_array_equal(found.x, BOTH)
    assert found.labels[:3] == ["0", "1", "2"]


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung").absolute(),)


@pytest.mark.parametrize("name", ["d.pkl", "d.pt", "d.npy", "d.npz", "renamed.npy"])
def test_a_pickle_is_never_loaded(name):
    if name in ("d.npy", "d.npz"):
        (np.save if name == "d.npy" else np.savez)(name, np.array([Trap()]))
    else:
        Path(name).write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match="pickle"):
        read(name)
    assert not Path("sprung").exists()


@pytest.mark.parametrize("name", ["d.npy", "d.npz", "d.mat", "d.parquet", "d.xlsx", "d.csv.gz"])
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 and then nothing of use"])
def test_a_damaged_file_is_named(name, content):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read(name)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.zeros((0, 3)), "is empty"),
        (np.ones((5, 3)), "are the same"),
        (np.full((5, 3), np.nan), "cannot be used"),
        (np.ones((5, 3), complex), "real numbers"),
        (scipy.sparse.eye_array(5, 200_001), "limit is 200,000"),
        (np.broadcast_to(np.float32(1), (10**9, 1000)), "of this machine's memory"),
        (np.ones((8, 8, 3)), "one colour image"),
        (list(np.ones((100, 8, 8))), "stack them into one array"),
        ("nowhere.csv", "no file or folder"),
    ],
)
def test_unusable_data_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        read(data)


def test_masked_values_are_missing():
    assert np.isnan(read(np.ma.masked_equal([[1, -9], [2, 3], [4, 5]], -9)).x[0, 1])


@pytest.mark.parametrize("with_labels", [True, False])
def test_matlab_images_with_the_samples_last(with_labels):
    images = np.random.default_rng(0).integers(0, 256, (12, 3, 8, 8), dtype=np.uint8)
    labels = {"y": Y[:, None]} if with_labels else {}
    scipy.io.savemat("d.mat", {"X": images.transpose(2, 3, 1, 0), **labels})
    np.testing.assert_array_equal(read("d.mat").x, images)


def test_splits_labels_and_ids_are_not_views():
    arrays = {
        "x_train": X,
        "y_train": Y,
        "x_test": X[::-1],
        "y_test": Y[::-1],
        "ids": 50 + np.arange(12),
    }
    np.savez("d.npz", **arrays)
    Path("set").mkdir()
    for name, array in arrays.items():
        np.save(f"set/{name}.npy", array)
    for data in ("d.npz", "set", ["set/x_train.npy", "set/y_train.npy", "set/ids.npy"]):
        found = read(data)
        np.testing.assert_array_equal(found.x, X)
        assert (found.labels[0], found.ids[0]) == ("0", "50")
    for data in ("d.npz", "set"):
        held_out = open_source([data], Request(ReadOptions(), is_held_out=True, split="test"))
        assert held_out.labels.to_pylist() == list(map(str, Y[::-1]))
