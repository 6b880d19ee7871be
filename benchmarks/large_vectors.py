"""Any number of rows that resemble the CIFAR-10 features, in classes that are hard to part."""

from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans

import auto_data

MODES_PER_CLASS = 8
SMALLEST_TO_LARGEST = 0.1
DEGREES_OF_FREEDOM = 6
BLENDED_SHARE = 0.2
ROWS_AT_ONCE = 50_000


def write_vectors(file: Path, count: int, seed: int = 0) -> np.ndarray:
    """Write a .npy file, and return the rows' classes.

    The classes have a long tail. Each is several heavy-tailed modes, fitted to its real rows, and
    some rows lie up to halfway towards a row of any class.
    """
    real, random = auto_data.load("CIFAR-10 features"), np.random.default_rng(seed)
    modes = [_modes_of(real.views[0][real.labels == label]) for label in range(real.clusters)]
    shares = np.geomspace(1, SMALLEST_TO_LARGEST, real.clusters)
    labels = random.choice(real.clusters, count, p=shares / shares.sum())
    x = np.lib.format.open_memmap(file, "w+", np.float32, (count, real.views[0].shape[1]))
    for start in range(0, count, ROWS_AT_ONCE):
        part = labels[start : start + ROWS_AT_ONCE]
        rows = np.empty((len(part), x.shape[1]), np.float32)
        for label, own in enumerate(modes):
            rows[part == label] = _drawn(own, np.sum(part == label), random)
        pull = random.uniform(0, 0.5, (len(rows), 1))
        pull[random.random(len(rows)) > BLENDED_SHARE] = 0
        x[start : start + len(rows)] = rows + pull * (random.permutation(rows) - rows)
    x.flush()
    return labels


def _modes_of(rows: np.ndarray) -> list[np.ndarray]:
    found = KMeans(MODES_PER_CLASS, random_state=0).fit_predict(rows)
    return [rows[found == mode] for mode in range(MODES_PER_CLASS)]


def _drawn(modes: list[np.ndarray], count: int, random: np.random.Generator) -> np.ndarray:
    sizes = np.array([len(mode) for mode in modes])
    parts = []
    for mode, rows in zip(modes, random.multinomial(count, sizes / sizes.sum()), strict=True):
        centre = mode.mean(axis=0)
        gaussian = random.normal(size=(rows, len(mode))) @ (mode - centre) / np.sqrt(len(mode))
        tail = np.sqrt((DEGREES_OF_FREEDOM - 2) / random.chisquare(DEGREES_OF_FREEDOM, (rows, 1)))
        parts.append(centre + tail * gaussian)
    return random.permutation(np.concatenate(parts))
