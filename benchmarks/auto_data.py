"""The data sets that `auto` is measured on."""

import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn import datasets

from training.data.prepare.collecting import Pass
from training.data.selection import Selection, SelectionOptions
from training.data.source import Request
from training.data.tables.vectors import VectorLayout

SHARED = Path(__file__).parent.parent.parent / "shared" / "data"
FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist

FILES = {
    "CIFAR-10 features": "embeddings/cifar10_test_dinov2_small.npz",
    "Hdigit": "mat/Hdigit.mat",
    "Scene-15": "mat/Scene-15.mat",
    "mfeat": "mfeat",
    "NGs": "mat/NGs.mat",
    "CIFAR-10 features, long tail": "longtail/cifar10_dinov2.npz",
    "Hdigit, long tail": "longtail/hdigit.mat",
    "mfeat, long tail": "longtail/mfeat.mat",
}
NAMES = ("digits", *FILES, "Fashion-MNIST")
FURTHER = ("wine", "breast cancer", "digits, long tail", "USPS images", "CIFAR-10 features, step")
"""Not in the table. They only help to choose between rules."""


@dataclass(frozen=True)
class Data:
    views: list[np.ndarray]
    labels: np.ndarray

    @property
    def clusters(self) -> int:
        return int(self.labels.max()) + 1


def load(name: str) -> Data:
    """Shuffled, so that nothing can gain from rows that are sorted by class."""
    views, labels = _read(name)
    order = np.random.default_rng(0).permutation(len(labels))
    return Data([view[order] for view in views], np.unique(labels, return_inverse=True)[1][order])


def _read(name: str) -> tuple[list[np.ndarray], np.ndarray]:
    if name == "digits":
        digits = datasets.load_digits()
        return [digits.images.astype(np.float32)], digits.target
    if name == "Fashion-MNIST":
        images, labels = fashion_mnist("t10k")
        return [images], labels
    if name in FURTHER:
        return _further(name)
    options = SelectionOptions()
    source = Selection.open([str(SHARED / FILES[name])], options, Request(options)).training
    layout = VectorLayout.fit(source, options)
    ends = np.cumsum([view.width for view in layout.views])
    assert source.labels is not None
    return np.split(Pass(layout, source).to_array(), ends[:-1], axis=1), source.labels.to_numpy()


def _further(name: str) -> tuple[list[np.ndarray], np.ndarray]:
    if name in ("wine", "breast cancer"):
        x, labels = getattr(datasets, f"load_{name.replace(' ', '_')}")(return_X_y=True)
        return [x], labels
    if name == "USPS images":
        (_, usps), labels = _read("Hdigit")
        return _thinned([usps.reshape(-1, 16, 16)], labels, np.full(10, 0.3))
    if name == "digits, long tail":
        return _thinned(*_read("digits"), np.geomspace(1, 0.2, 10))
    return _thinned(*_read("CIFAR-10 features"), np.repeat([1, 0.2], 5))


def _thinned(
    views: list[np.ndarray], labels: np.ndarray, shares: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray]:
    """Keep about one of the `shares` of each class."""
    random = np.random.default_rng(1)
    of_each_row = random.permutation(shares)[np.unique(labels, return_inverse=True)[1]]
    is_kept = random.random(len(labels)) < of_each_row
    return [view[is_kept] for view in views], labels[is_kept]


def fashion_mnist(split: str) -> tuple[np.ndarray, np.ndarray]:
    return _idx(f"{split}-images-idx3", 16).reshape(-1, 28, 28), _idx(f"{split}-labels-idx1", 8)


def _idx(name: str, header: int) -> np.ndarray:
    content = gzip.decompress((FASHION / f"{name}-ubyte.gz").read_bytes())
    return np.frombuffer(content, np.uint8, offset=header)
