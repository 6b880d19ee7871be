"""Graphs of views, many eigenvectors, and how `validity` sees curves and views."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.sparse.csgraph import laplacian

from training.clustering.embeddings import eigenvectors
from training.clustering.empty_clusters import without_empty_clusters
from training.clustering.metrics import label_scores
from training.clustering.quick_cuts import graph_of
from training.core.dataset import Dataset
from training.core.errors import InputError
from training.data.prepare.rescaling import fit_rescalings
from training.selection.objectives import OBJECTIVES

from support import blobs
from trials import finished, new_trial, on_cpu, scored


def two_views(seed):
    """The first view is the louder, and shows a wrong class in a sixth of the rows."""
    random, labels = np.random.default_rng(seed), np.arange(450) % 3
    misleading = np.where(random.random(450) < 0.25, random.integers(3, size=450), labels)
    quiet = [np.eye(3, 16)[labels] + random.normal(0, 0.15, (450, 16)) for _ in range(2)]
    loud = 10 * np.eye(3, 16)[misleading] + random.normal(size=(450, 16))
    return np.hstack([loud, *quiet]).astype(np.float32), labels, misleading


def prepared(x, view_widths=()):
    dataset = fit_rescalings(Dataset(x, view_widths=view_widths), None)
    return replace(dataset, neighbours=OBJECTIVES["validity"].neighbours(dataset))


@pytest.mark.parametrize("seed", range(2))
def test_graphs_of_their_own_keep_one_view_from_deciding(seed):
    x, labels, misleading = two_views(seed)
    joint, apart = (
        finished(new_trial(on_cpu(x, labels, (16, 16, 16)), "spectral", graph=graph)).history[-1]
        for graph in ("joint", "views")
    )
    assert joint["acc"] < 0.9 < 0.98 < apart["acc"]
    dataset = prepared(x, (16, 16, 16))
    assert scored("validity", labels, dataset) > scored("validity", misleading, dataset)


def test_a_graph_of_views_needs_several():
    trial = new_trial(method="spectral", graph="views")
    with pytest.raises(InputError, match="needs several views"):
        trial.method.settings.check_suits(trial.method.problem)


@pytest.mark.parametrize("arms", [2, 3])
def test_validity_prefers_the_arms_of_a_spiral_to_compact_parts(arms):
    along, labels = np.tile(np.linspace(0.3, 1, 90), arms), np.repeat(range(arms), 90)
    z = along * np.exp(2j * np.pi * (1.7 * along + labels / arms))
    dataset = prepared(np.column_stack([z.real, z.imag]).astype(np.float32))
    sectors = ((np.angle(z) / (2 * np.pi)) % 1 * arms).astype(int).clip(max=arms - 1)
    assert scored("validity", labels, dataset, arms) > 0.1 + scored(
        "validity", sectors, dataset, arms
    )


@pytest.mark.parametrize("pieces", [1, 12])
def test_many_eigenvectors_span_what_a_dense_solver_finds(pieces):
    x = np.random.default_rng(0).random((600, 2)) + 5 * (np.arange(600) % pieces)[:, None]
    edges = graph_of(x.astype(np.float32), 3).edges
    matrix, roots = laplacian(edges.toarray().astype(float), normed=True, return_diag=True)
    expected = np.linalg.eigh(matrix)[1][:, :36] / roots[:, None]
    assert subspace_angles(eigenvectors(edges, 40, seed=0), expected).max() < 0.05


def test_an_empty_cluster_is_filled_by_a_split():
    x, labels = blobs(120, clusters=4)
    joined = np.where(labels == 3, 0, labels)
    filled = without_empty_clusters(joined, 4, x)
    assert label_scores(filled, labels)["acc"] == 1
    assert (without_empty_clusters(labels, 4, x) == labels).all()
    assert len(set(without_empty_clusters(joined, 120, x))) == 120


def test_two_small_groups_are_parted_before_a_large_one_is_cut():
    random, labels = np.random.default_rng(0), np.repeat(range(3), [900, 10, 10])
    x = random.normal(size=(920, 2)) + np.array([[0, 0], [20, 0], [20, 7]])[labels]
    assert label_scores(without_empty_clusters(labels.clip(max=1), 3, x), labels)["acc"] == 1
