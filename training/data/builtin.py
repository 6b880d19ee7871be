"""Data sets that are known by name."""

import numpy as np
import pyarrow as pa
from platformdirs import user_cache_path

from training.data.array_source import array_source
from training.data.files import reading
from training.data.source import Request, Source

_TORCHVISION = {"cifar10": "CIFAR10", "cifar100": "CIFAR100", "stl10": "STL10"}
BUILTIN_NAMES = (
    "sklearn:digits",
    *(f"torchvision:{name}{split}" for name in _TORCHVISION for split in ("", ":test")),
)


def builtin_name(given: str) -> str | None:
    """Return the full name for `given`, which may lack its library's prefix."""
    return next((name for name in BUILTIN_NAMES if given in (name, name.partition(":")[2])), None)


def builtin_source(name: str, request: Request) -> Source:
    images, labels, class_names = _digits() if name == "sklearn:digits" else _torchvision(name)
    source = array_source(name, {"images": images}, request)
    source.labels = pa.chunked_array([np.asarray(class_names, dtype=str)[labels]])
    source.labels_from = "the data set"
    return source


def _digits() -> tuple[np.ndarray, np.ndarray, list[str]]:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return digits.images, digits.target, list(digits.target_names)


def _torchvision(name: str) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Downloads on first use. torchvision checks each file against its known checksum."""
    from torchvision import datasets

    _, short_name, *split = name.split(":")
    root = user_cache_path("consweep") / "torchvision"
    with reading(name, f"a download into {root}"):
        if short_name == "stl10":
            data = datasets.STL10(root, split="test" if split else "train", download=True)
            return data.data, np.asarray(data.labels), data.classes
        data = getattr(datasets, _TORCHVISION[short_name])(root, train=not split, download=True)
        return data.data, np.asarray(data.targets), data.classes
