"""More problems from the real sets that may be tuned on: other classes, sizes and columns."""

from functools import cache

import numpy as np
from numpy.random import Generator
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

import auto_data
from auto_data import Data
from generated_problems import cluster_shares, log_uniform

MAX_VIEWS = 3
MAX_COLUMNS = 1200
SETS_TO_COPY = (*["CIFAR-10 features"] * 3, "sentences/snippets", "tables/optdigits", "Hdigit")

_loaded = cache(auto_data.load)


def tuning_sets() -> list[str]:
    return [n for n in (*auto_data.suite(), *auto_data.DEVELOPMENT) if not auto_data.is_held_out(n)]


def drawn_problem(random: Generator) -> tuple[str, Data]:
    """Return the name of a set, and a part of it."""
    name = str(random.choice([n for n in tuning_sets() if "tail" not in n and "shapes" not in n]))
    whole = _loaded(name)
    clusters = int(log_uniform(random, 2, min(whole.clusters, 12) + 1))
    clusters = whole.clusters if whole.clusters <= 12 and random.random() < 0.3 else clusters
    members = [np.flatnonzero(whole.labels == c) for c in random.permutation(whole.clusters)]
    members, shares = members[:clusters], cluster_shares(random, clusters)
    most = min(len(rows) / share for rows, share in zip(members, shares, strict=True))
    sizes = (shares * min(most, log_uniform(random, 300, 1200))).astype(int).clip(min=5)
    parts = [random.permutation(rows)[:size] for rows, size in zip(members, sizes, strict=True)]
    chosen = random.permutation(len(whole.views))[: random.integers(MAX_VIEWS) + 1]
    views = [_some_columns(random, whole.views[n][np.concatenate(parts)]) for n in chosen]
    return name, Data(views, np.repeat(np.arange(clusters), list(map(len, parts))))


def problem_with_many_classes(random: Generator) -> tuple[str, Data]:
    """Return the name of a set, and 8 to 80 of its classes, as they are or in a long tail."""
    name = str(random.choice(list(auto_data.MANY_CLASSES)))
    whole, clusters = _loaded(name), int(log_uniform(random, 8, 81))
    members = [np.flatnonzero(whole.labels == c) for c in random.permutation(whole.clusters)]
    members, shares = members[:clusters], cluster_shares(random, clusters)
    sizes = (shares / shares.max() * min(150, 4000 / clusters)).astype(int).clip(min=5)
    parts = [random.permutation(rows)[:size] for rows, size in zip(members, sizes, strict=True)]
    labels = np.repeat(np.arange(clusters), list(map(len, parts)))
    return name, Data([whole.views[0][np.concatenate(parts)]], labels)


def problem_of_several_sets(random: Generator) -> tuple[str, Data]:
    """Many classes with real shapes: copies of one set's classes, each turned another way."""
    name = str(random.choice(SETS_TO_COPY))
    whole, parts, labels = _loaded(name), [], []
    x = whole.views[0].reshape(len(whole.labels), -1)
    x = PCA(min(64, x.shape[1]), random_state=0).fit_transform(normalize(x))
    clusters, own_width = int(log_uniform(random, 20, 220)), x.shape[1]
    rows = min(clusters * log_uniform(random, 25, 120), 6000)
    sizes = (rows * cluster_shares(random, clusters)).astype(int).clip(min=4)
    offset, noise = random.uniform(0, 1) * x.std(), random.uniform(0, 0.8) * x.std()
    for cluster, size in enumerate(sizes):
        if cluster % whole.clusters == 0:
            turn = np.linalg.qr(random.normal(size=(128, own_width)))[0].T
            centre = random.normal(size=128) * offset * (own_width / 128) ** 0.5
        members = np.flatnonzero(whole.labels == cluster % whole.clusters)
        parts.append(x[random.permutation(members)[:size]] @ turn + centre)
        labels += [cluster] * len(parts[-1])
    x = np.concatenate(parts) + random.normal(size=(len(labels), 128)) * noise
    return name, Data([x.astype(np.float32)], np.array(labels))


def resampled_problem(random: Generator) -> tuple[str, Data]:
    """Return the name of a set of the suite, and a sample in which its classes keep their sizes."""
    name = str(random.choice([name for name in tuning_sets() if "/" in name]))
    whole = _loaded(name)
    count = int(min(0.85 * len(whole.labels), log_uniform(random, 600, 1500)))
    rows = random.permutation(len(whole.labels))[:count]
    views = [_some_columns(random, view[rows]) for view in whole.views[:MAX_VIEWS]]
    return name, Data(views, np.unique(whole.labels[rows], return_inverse=True)[1])


def _some_columns(random: Generator, view: np.ndarray) -> np.ndarray:
    if view.ndim > 2:
        return view
    if view.shape[1] > MAX_COLUMNS:  # The commonest words.
        return view[:, np.argsort(-(view != 0).sum(axis=0))[:MAX_COLUMNS]]
    share = random.choice([1, 0.7]) if view.shape[1] > 6 else 1
    return view[:, random.permutation(view.shape[1])[: round(share * view.shape[1])]]
