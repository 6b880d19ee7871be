"""Data sets that are known by name."""

import numpy as np
import pyarrow as pa
from platformdirs import user_cache_path

from training.core.errors import InputError
from training.core.files import reading
from training.data.readers.array_source import array_source
from training.data.readers.superclasses import superclass_names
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
    is_digits = name == "sklearn:digits"
    images, labels, class_names = _digits() if is_digits else _torchvision(name, request.split)
    source = array_source(name, {"images": images}, request)
    columns = {"label": np.asarray(class_names, dtype=str)}
    if "cifar100" in name:
        columns |= {"fine_label": columns["label"], "coarse_label": superclass_names()}
    source.columns = list(columns)
    if (wanted := request.options.labels or "label") in columns:
        source.labels = pa.chunked_array([columns[wanted][labels]])
        source.labels_from = "the data set"
    source.is_one_split = not is_digits and not name.endswith(":test")
    return source


def _digits() -> tuple[np.ndarray, np.ndarray, list[str]]:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return digits.images, digits.target, list(digits.target_names)


def _torchvision(name: str, split: str | None) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Downloads on first use. torchvision checks each file against its known checksum."""
    short_name = name.split(":")[1]
    split = "test" if name.endswith(":test") else split or "train"
    if split == "validation":
        raise InputError(f"{name} has no validation split. Give data.validation as a fraction.")
    from torchvision import datasets

    root = user_cache_path("consweep") / "torchvision"
    with reading(name, f"a download into {root}"):
        if short_name == "stl10":
            data = datasets.STL10(root, split=split, download=True)
            return data.data, np.asarray(data.labels), data.classes
        kind = getattr(datasets, _TORCHVISION[short_name])
        data = kind(root, train=split == "train", download=True)
        return data.data, np.asarray(data.targets), data.classes
