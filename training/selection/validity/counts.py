"""How good the best clustering is likely to be, for each number of clusters."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.special import expit

from training.clustering.partitions import Graph
from training.clustering.quick_cuts import quick_cuts
from training.core.dataset import Dataset
from training.core.neighbours.exact import fused
from training.selection.validity.accuracy import estimator_for
from training.selection.validity.estimator import fitted
from training.selection.validity.indices import Indices, measure
from training.selection.validity.reference import Reference


def measured_cuts(
    dataset: Dataset, counts: range, seed: int
) -> Iterator[list[tuple[np.ndarray, Indices]]]:
    """For each count, a few quick clusterings of the reference rows, with their indices."""
    reference = Reference.of(dataset)
    neighbours = fused([geometry.neighbours for geometry in reference.geometries])
    x = reference.geometries[reference.clearest].points
    sample = Dataset(x, neighbours=neighbours)
    sample.derived[Reference] = replace(reference, rows=np.arange(len(x)))
    tree, graph = ward(x), Graph.of(sample, counts[-1])
    for count, cuts in zip(counts, quick_cuts(x, graph, counts, seed), strict=True):
        cuts.append(fcluster(tree, count, "maxclust") - 1)
        yield [(cut, measure(cut, sample, count)) for cut in cuts]


def expected_ari(dataset: Dataset, counts: range, seed: int) -> list[float]:
    """It is 0 for a count that is too high for the rows that differ."""
    possible = range(counts.start, min(counts.stop, len(Reference.of(dataset).rows) // 2 + 1))
    estimator = fitted(f"ari, {estimator_for(dataset)}")
    found = [
        max(float(expit(estimator.logit(indices))) for _, indices in cuts)
        for cuts in (measured_cuts(dataset, possible, seed) if possible else ())
    ]
    return found + [0.0] * (len(counts) - len(found))
