"""The data sets that `auto` is measured on."""

import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

from orchestration.inputs.held_out import InMemory
from orchestration.inputs.loader import read_inputs
from search_spaces.loading import load_sweep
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
DEVELOPMENT = ("digits", *FILES, "Fashion-MNIST")
MANY_CLASSES = {
    "CIFAR-100 features": "embeddings/cifar100_test_dinov2_small.npz",
    "news titles": "texts/news_titles.csv.gz",
}
LARGE = MANY_CLASSES | {"StackOverflow titles": "texts/stackoverflow.csv.gz"}
"""Nothing is fitted to the last, as a held-out set shares its source."""

GROUPS = ("tables", "long_tail", "sentences", "shapes", "views")

HELD_OUT_SOURCES = {
    *("coil20", "rice", "stackoverflow", "wireless", "tweets", "movies"),
    *("boston", "date_fruit", "heart", "mammographic_mass", "ph_recognition"),
    *("sentiment", "website_phishing", "chainlink", "flame", "lsun", "spiral", "z1"),
}
"""Every second source of each group. Nothing may be fitted to these, or chosen by them."""


def suite() -> list[str]:
    files = (file for group in GROUPS for file in sorted((SHARED / "suite" / group).glob("*.npz")))
    return [f"{file.parent.name}/{file.stem}" for file in files]


def source_of(name: str) -> str:
    """Sets that share samples have one source."""
    source = name.rpartition("/")[2].partition(",")[0]
    return {"digits": "optdigits", "Fashion-MNIST": "fashion_mnist"}.get(source, source)


def is_held_out(name: str) -> bool:
    return source_of(name) in HELD_OUT_SOURCES


def part_of(name: str) -> str:
    if name in DEVELOPMENT:
        return "tuned on"
    return "held out" if is_held_out(name) else "tuning part"


def group_of(name: str) -> str:
    return name.rpartition("/")[0] or "development"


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
    path = SHARED / (FILES | LARGE).get(name, f"suite/{name}.npz")
    if path.parent.name == "texts":
        return _embedded(pd.read_csv(path))
    options = SelectionOptions()
    source = Selection.open([str(path)], options, Request(options)).training
    layout = VectorLayout.fit(source, options)
    ends = np.cumsum([view.width for view in layout.views])
    assert source.labels is not None
    return np.split(Pass(layout, source).to_array(), ends[:-1], axis=1), source.labels.to_numpy()


def _embedded(table: pd.DataFrame) -> tuple[list[np.ndarray], np.ndarray]:
    """The features that a run gives these texts."""
    sweep = load_sweep("auto", {"data.path": "texts", "data.clusters": 2})
    (loaded,) = read_inputs(sweep, InMemory(table[["text"]]))
    return [loaded.train.dataset.x[:]], table["label"].to_numpy()[loaded.train.rows]


def fashion_mnist(split: str) -> tuple[np.ndarray, np.ndarray]:
    return _idx(f"{split}-images-idx3", 16).reshape(-1, 28, 28), _idx(f"{split}-labels-idx1", 8)


def _idx(name: str, header: int) -> np.ndarray:
    content = gzip.decompress((FASHION / f"{name}-ubyte.gz").read_bytes())
    return np.frombuffer(content, np.uint8, offset=header)
