import pickle

import numpy as np
import pytest
from platformdirs import user_cache_path
from torchvision import datasets

from support import read


def test_digits():
    found = read("sklearn:digits")
    assert (found.x.shape, len(set(found.labels))) == ((1797, 1, 8, 8), 10)


@pytest.fixture
def downloads(monkeypatch):
    """Tests download nothing, so they put files of the published layout in its place."""
    for kind in (datasets.CIFAR10, datasets.STL10):
        monkeypatch.setattr(kind, "_check_integrity", lambda self: True)
    monkeypatch.setattr(datasets.cifar, "check_integrity", lambda *_: True)
    return user_cache_path("consweep") / "torchvision"


@pytest.mark.parametrize("name", ["CIFAR10", "CIFAR100"])
def test_cifar(downloads, name):
    kind = getattr(datasets, name)
    folder = downloads / kind.base_folder
    folder.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(0).integers(0, 256, (2, 3, 32, 32), dtype=np.uint8)
    batch = {"data": pixels.reshape(2, -1), "labels": [1, 0]}
    (folder / kind.test_list[0][0]).write_bytes(pickle.dumps(batch))
    (folder / kind.meta["filename"]).write_bytes(pickle.dumps({kind.meta["key"]: ["a", "b"]}))
    found = read(f"torchvision:{name.lower()}:test")
    np.testing.assert_array_equal(found.x, pixels)
    assert found.labels == ["b", "a"]


def test_cifar100s_splits_are_joined_and_labelled_by_superclass(downloads):
    kind = datasets.CIFAR100
    folder = downloads / kind.base_folder
    folder.mkdir(parents=True, exist_ok=True)
    for files, labels in ((kind.train_list, [4, 30, 1]), (kind.test_list, [99])):
        batch = {"data": np.full((len(labels), 3072), 200, np.uint8), "fine_labels": labels}
        (folder / files[0][0]).write_bytes(pickle.dumps(batch))
    names = {kind.meta["key"]: list(map(str, range(100)))}
    (folder / kind.meta["filename"]).write_bytes(pickle.dumps(names))
    found = read("torchvision:cifar100", splits=["train", "test"], labels="coarse_label")
    assert found.ids == ["train/0", "train/1", "train/2", "test/0"]
    assert found.labels == [*["aquatic_mammals"] * 2, "fish", "non-insect_invertebrates"]


def test_stl10(downloads):
    folder = downloads / datasets.STL10.base_folder
    folder.mkdir(parents=True)
    pixels = np.random.default_rng(0).integers(0, 256, (2, 3, 96, 96), dtype=np.uint8)
    pixels.transpose(0, 1, 3, 2).tofile(folder / "train_X.bin")
    (folder / "train_y.bin").write_bytes(bytes([2, 1]))
    (folder / "class_names.txt").write_text("a\nb\n")
    found = read("torchvision:stl10")
    np.testing.assert_array_equal(found.x, pixels)
    assert found.labels == ["b", "a"]
