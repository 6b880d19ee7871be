"""Clustering problems with known answers, drawn from families that resemble users' data."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.special import softmax
from sklearn.preprocessing import normalize

from auto_data import Data

Family = Callable[[Generator, np.ndarray], np.ndarray]
"""Takes each row's cluster, and returns the rows."""


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def cluster_shares(random: Generator, clusters: int) -> np.ndarray:
    """Equal, somewhat unequal or long-tailed, about as often as each other."""
    ratio = [1, random.uniform(0.3, 0.9), log_uniform(random, 0.04, 0.25)][random.integers(3)]
    sizes = random.permutation(np.geomspace(1, ratio, clusters))
    return sizes / sizes.sum()


def mixture(random: Generator, labels: np.ndarray, width: int, gap: float) -> np.ndarray:
    """Clusters of different spreads and shapes, which may have heavy tails or several modes."""
    clusters = labels.max() + 1
    centres = random.normal(size=(clusters, width))
    distances = np.linalg.norm(centres[:, None] - centres, axis=2) + 1e9 * np.eye(clusters)
    x = (gap * centres / np.median(distances.min(axis=1)))[labels]
    shared = random.normal(size=(width, width)) * random.lognormal(0, random.random(), (width, 1))
    unlike, modes = random.random(), random.choice([1, 1, 2, 4])
    for cluster in range(clusters):
        count = (labels == cluster).sum()
        shape = shared + unlike * random.normal(size=(width, width))
        shape *= random.lognormal(0, 0.4 * unlike) / np.sqrt((shape**2).sum() / width)
        noise = random.normal(size=(count, width))
        if modes > 1:
            tightness = random.uniform(0.2, 0.8)
            offsets = random.normal(size=(modes, width))[random.integers(modes, size=count)]
            noise = tightness * noise + np.sqrt(1 - tightness**2) * offsets
        freedom = random.choice([4, 10, 100])
        x[labels == cluster] += (
            noise @ shape / np.sqrt(random.gamma(freedom, 1 / freedom, (count, 1)))
        )
    return x


def measurements(random: Generator, labels: np.ndarray) -> np.ndarray:
    """A table: skewed, rounded and yes/no columns in their own units, some of them irrelevant."""
    rows, latent = len(labels), random.integers(2, 9)
    x = mixture(random, labels, latent, log_uniform(random, 2.5, 9))
    if random.random() < 0.6:
        x = x @ random.normal(size=(latent, int(latent * log_uniform(random, 1, 6))))
        x = x / x.std(axis=0) + random.normal(size=x.shape) * log_uniform(random, 0.05, 0.7)
    x = np.hstack([x / x.std(axis=0), random.normal(size=(rows, random.choice([0, 0, 1, 3, 8])))])
    skewed, rounded, binary = random.random(3) * (random.random(3) < 0.4)
    for column in x.T:
        if random.random() < skewed:
            column[:] = np.exp(random.uniform(0.3, 1.2) * column.clip(-5, 5))
        if random.random() < rounded:
            column[:] = (column / column.std() * random.uniform(0.7, 3)).round()
        elif random.random() < binary / 2:
            column[:] = column > np.quantile(column, random.uniform(0.3, 0.95))
    x *= random.lognormal(0, random.choice([0, 0.5, 2]), x.shape[1])
    for levels in random.integers(2, 5, random.choice([0, 0, 1, 2])):
        category = np.eye(levels)[random.choice(levels, rows, p=random.dirichlet([3] * levels))]
        x = np.hstack([x, category if levels > 2 else category[:, :1]])
    return x


def answers(random: Generator, labels: np.ndarray) -> np.ndarray:
    """A questionnaire: latent classes of ordinal answers."""
    x = mixture(random, labels, random.integers(8, 30), log_uniform(random, 3, 8))
    steps = random.normal(size=(random.choice([1, 2, 4]), 1, x.shape[1])) * x.std(axis=0)
    return (x - x.mean(axis=0) > steps).sum(axis=0)


def shapes(random: Generator, labels: np.ndarray) -> np.ndarray:
    """Arcs, rings, bars and blobs in the plane, each placed so that it touches no other."""
    x, clearance = np.zeros((len(labels), 2)), random.uniform(0.05, 0.3)
    for cluster in range(labels.max() + 1):
        count, placed = (labels == cluster).sum(), x[labels < cluster][::3]
        along = random.random(count) ** random.choice([1, 1, 1.5])
        angle, radius = along * random.uniform(2, 7), log_uniform(random, 0.5, 2.5)
        radius = radius * (1 + random.choice([0, 0.5]) * along)
        curve = [
            np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]),
            np.column_stack([random.uniform(1, 4) * along, random.random() * random.random(count)]),
            random.normal(size=(count, 2)) * random.uniform(0.1, 0.5, 2),
        ][random.choice(3, p=[0.5, 0.2, 0.3])]
        curve = curve + random.normal(size=(count, 2)) * random.uniform(0.02, 0.1)
        for attempt in range(200):
            turn = np.linalg.qr(random.normal(size=(2, 2)))[0]
            x[labels == cluster] = own = curve @ turn + random.normal(size=2) * 0.05 * attempt
            if (np.linalg.norm(own[::3, None] - placed, axis=2) > 2 * clearance).all():
                break
    return x


def manifolds(random: Generator, labels: np.ndarray) -> np.ndarray:
    """A mixture bent by a random network, as pixels and sensor readings are."""
    x = mixture(random, labels, random.integers(3, 12), log_uniform(random, 3.5, 10))
    for width in (64, int(log_uniform(random, 16, 200))):
        x = (x - x.mean(axis=0)) / x.std() @ random.normal(size=(x.shape[1], width))
        x = np.maximum(x / x.std() + random.normal(0, 0.5, width), 0)
    return x + random.normal(size=x.shape) * x.std() * random.uniform(0.05, 0.6)


def embeddings(random: Generator, labels: np.ndarray) -> np.ndarray:
    """Unit vectors, in which topics hold many tight subtopics."""
    rows, width, clusters = len(labels), 128, labels.max() + 1
    spectrum = np.arange(1, width + 1) ** -random.uniform(0.2, 0.5)
    count = random.choice([1, 3, 10, 30])
    subtopics = labels * count + random.choice(count, rows, p=random.dirichlet([1] * count))
    x = random.normal(size=(clusters, width))[labels] * random.uniform(0.3, 0.7)
    x += random.normal(size=(clusters * count, width))[subtopics] * random.uniform(0.2, 0.8)
    return normalize((x + random.normal(size=(rows, width))) * spectrum)


def counts(random: Generator, labels: np.ndarray) -> np.ndarray:
    """Words or genes, in rows whose totals vary widely."""
    rows, width, clusters = len(labels), random.integers(120, 400), labels.max() + 1
    is_marker = random.random((clusters, width)) < random.uniform(0.03, 0.15)
    logits = random.normal(0, random.uniform(0.7, 1.4), width)
    logits = logits + (is_marker * random.uniform(1.2, 3))[labels]
    logits += random.normal(size=(rows, 3)) @ random.normal(0, 0.4 * random.random(), (3, width))
    totals = log_uniform(random, 15, 500) * random.lognormal(0, random.uniform(0.2, 1), (rows, 1))
    return random.poisson(softmax(logits, axis=1) * totals * random.gamma(3, 1 / 3, logits.shape))


FAMILIES: dict[Family, tuple[float, int]] = {
    measurements: (0.42, 10),
    answers: (0.06, 6),
    shapes: (0.22, 6),
    manifolds: (0.1, 15),
    embeddings: (0.1, 20),
    counts: (0.1, 10),
}
"""Each family's share of the problems, and its most clusters."""


def generated_problem(random: Generator) -> tuple[str, Data]:
    """Return the family's name, and the problem."""
    shares = [share for share, _ in FAMILIES.values()]
    family, (_, most) = list(FAMILIES.items())[random.choice(len(FAMILIES), p=shares)]
    clusters = int(log_uniform(random, 2, most + 1))
    rows = int(log_uniform(random, max(150, 30 * clusters), 1200))
    sizes = (rows * cluster_shares(random, clusters)).astype(int).clip(min=5)
    labels = np.repeat(np.arange(clusters), sizes)
    return family.__name__, Data([family(random, labels).astype(np.float32)], labels)


def problem_with_many_groups(random: Generator) -> tuple[str, Data]:
    family = [measurements, manifolds, embeddings, _blobs, _blobs][random.integers(5)]
    clusters = int(log_uniform(random, 12, 120))
    rows = min(clusters * log_uniform(random, 20, 80), 3000)
    sizes = (rows * cluster_shares(random, clusters)).astype(int).clip(min=5)
    labels = np.repeat(np.arange(clusters), sizes)
    return family.__name__, Data([family(random, labels).astype(np.float32)], labels)


def _blobs(random: Generator, labels: np.ndarray) -> np.ndarray:
    return mixture(random, labels, int(log_uniform(random, 2, 40)), log_uniform(random, 5, 20))


def problem_with_islands(random: Generator) -> tuple[str, Data]:
    """Real groups overlap, and hold tight or far-off pockets that are no groups themselves."""
    family = [measurements, measurements, manifolds, embeddings][random.integers(4)]
    clusters = int(log_uniform(random, 2, 8))
    rows = int(log_uniform(random, 300, 1200))
    sizes = (rows * cluster_shares(random, clusters)).astype(int).clip(min=5)
    labels = np.repeat(np.arange(clusters), sizes)
    x = family(random, labels)
    is_continuous = np.array([len(np.unique(column)) > rows / 10 for column in x.T])
    spread = x.std(axis=0) * is_continuous
    x = x + random.normal(size=x.shape) * spread * random.uniform(0, 0.6)
    for _ in range(random.integers(1, 6)):
        members = np.flatnonzero(labels == labels[random.integers(len(labels))])
        pocket = random.permutation(members)[: int(len(members) * random.uniform(0.04, 0.25)) + 1]
        tight = x[pocket[0]] + (x[pocket] - x[pocket[0]]) * random.uniform(0.05, 0.7)
        shift = random.normal(size=x.shape[1]) * spread * random.uniform(0, 1.2)
        x[pocket] = np.where(is_continuous, tight + shift, x[pocket[0]])
    return family.__name__, Data([x.astype(np.float32)], labels)


def problem_in_the_plane(random: Generator) -> tuple[str, Data]:
    """Shapes, or blobs that may touch. With many rows, a cut through a shape leaks very little."""
    clusters, rows = random.integers(2, 9), int(log_uniform(random, 250, 2500))
    sizes = (rows * cluster_shares(random, clusters)).astype(int).clip(min=10)
    labels = np.repeat(np.arange(clusters), sizes)
    if random.random() < 0.65:
        return "shapes", Data([shapes(random, labels).astype(np.float32)], labels)
    x = mixture(random, labels, random.integers(2, 4), log_uniform(random, 4, 10))
    return "blobs", Data([x.astype(np.float32)], labels)


def problem_with_curves(random: Generator) -> tuple[str, Data]:
    """Spirals, rings or waves that run side by side, so sparse that they share neighbours."""
    clusters, each = random.integers(2, 5), int(log_uniform(random, 60, 300))
    labels = np.repeat(np.arange(clusters), each)
    along = np.tile(np.linspace(0, 1, each), clusters) + random.normal(0, 0.3 / each, len(labels))
    turned, kind = 2 * np.pi * along * random.uniform(0.8, 2), random.integers(3)
    z = [
        (0.2 + along) * np.exp(1j * (turned + 2 * np.pi * labels / clusters)),
        (2 + labels) / (1 + clusters) * np.exp(2j * np.pi * along),
        2 * along + 1j * (0.3 * np.sin(turned) + labels * random.uniform(0.15, 0.4)),
    ][kind]
    x = np.column_stack([z.real, z.imag])
    x += random.normal(size=x.shape) * log_uniform(random, 0.003, 0.02)
    return "curves", Data([x.astype(np.float32)], labels)
