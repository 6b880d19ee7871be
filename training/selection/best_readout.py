"""`readout: best`: several cheap clusterings of a network's outputs, ranked without labels."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.preprocessing import normalize

from training.clustering.embeddings import by_nearest, fit_components
from training.clustering.quick_cuts import COMPONENTS, diffusion_cut, graph_of, quick_cuts
from training.core.dataset import Dataset
from training.core.sampling import ROWS_OF_EACH, sampled_rows
from training.learning.methods.base import BaseMethod, Outputs, Reader
from training.selection.objectives import OBJECTIVES
from training.selection.observation import Observation
from training.selection.validity.accuracy import expected_accuracy

MAX_READOUT_ROWS = 5000

Candidate = tuple[np.ndarray, Callable[[], Reader]]
"""The clusters of the fitted rows, and how to make what assigns any rows likewise."""


def fit_best_readout(
    method: BaseMethod, training: Observation, seed: int, *, thorough: bool
) -> Reader:
    """Unless `thorough`, fewer are tried, which is enough to follow a trial and to prune it."""
    clusters = method.problem.clusters
    count = max(MAX_READOUT_ROWS, ROWS_OF_EACH * clusters)
    kept = sampled_rows(len(training.rows), count)
    outputs = {name: values[kept] for name, values in training.plain.items()}
    names = [name for name in ("features", "embedding") if name in outputs]
    own = method.reader(method.readouts()[0], outputs, seed)
    candidates: list[Candidate] = [(own(outputs), lambda: own)]
    for name in names if thorough else names[:1]:
        candidates += _cuts(outputs, name, method, seed, thorough)
    score = _scorer(training.dataset, training.rows[kept], outputs, clusters, seed)
    _, make_reader = max(candidates, key=lambda candidate: score(candidate[0]))
    return make_reader()


def _cuts(
    outputs: Outputs, name: str, method: BaseMethod, seed: int, thorough: bool
) -> Iterator[Candidate]:
    clusters, centre = method.problem.clusters, outputs[name].mean(dim=0)

    def directions(seen: Outputs) -> np.ndarray:
        return normalize((seen[name] - centre).numpy())

    x, reduce = fit_components(directions(outputs), COMPONENTS, seed, len(outputs[name]))
    graph = graph_of(x, clusters)
    cuts = [diffusion_cut(x, graph, clusters, seed)]
    if thorough:
        cuts += next(quick_cuts(x, graph, range(clusters, clusters + 1), seed))

    def reader_of(cut: np.ndarray) -> Reader:
        assign = by_nearest(x, cut, method.problem.samples)
        return lambda seen: assign(reduce(directions(seen)))

    for cut in cuts:
        yield cut, partial(reader_of, cut)


def _scorer(
    dataset: Dataset, rows: np.ndarray, outputs: Outputs, clusters: int, seed: int
) -> Callable[[np.ndarray], float]:
    """`validity`, on the input: a network can make any clusters look well separated."""
    if dataset.kind.traits.needs_learned_features:  # Distances between raw photos say little.
        features = outputs.get("features", outputs["embedding"]).numpy()
        graph = graph_of(fit_components(features, COMPONENTS, seed, len(features))[0], clusters)
        return lambda cut: graph.separation(cut, clusters)
    sample = _sample_of(dataset, rows)
    return lambda cut: expected_accuracy(cut, sample, clusters)


def _sample_of(dataset: Dataset, rows: np.ndarray) -> Dataset:
    """The rows with a graph of their own and no labels. A worker's trials share it."""
    if len(rows) == len(dataset) and dataset.neighbours is not None:
        return dataset.without_labels
    key = ("readout sample", len(rows))
    if key not in dataset.derived:
        sample = replace(dataset.without_labels, x=dataset.x[rows])
        dataset.derived[key] = replace(sample, neighbours=OBJECTIVES["validity"].neighbours(sample))
    return dataset.derived[key]
