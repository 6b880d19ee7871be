"""What takes over past a size. The sizes are lowered, so that small data takes those paths."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from training.clustering import embeddings as classical
from training.clustering import fusion as fused_graph
from training.clustering import partitions
from training.clustering.partitions import Graph
from training.clustering.sample_links import links_to_sample
from training.core.dataset import UNLABELLED, Dataset
from training.core.neighbours import approximate
from training.core.neighbours import exact as neighbours
from training.core.neighbours.approximate import approximate_neighbours
from training.core.neighbours.exact import fused, nearest_neighbours
from training.learning.device_data import DeviceData
from training.selection import observation

from support import blobs
from trials import FORMS, finished, new_trial, on_cpu, trial_of


def recall(graph, exact):
    return (exact[:, :10, None] == graph[:, None]).any(axis=2).mean()


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr(observation, "MAX_OBSERVED_ROWS", 60)
    monkeypatch.setattr(observation, "BLOCK_ROWS", 50)
    monkeypatch.setattr(classical, "MAX_EXACT_ROWS", 60)


@pytest.fixture(params=["flat", "in regions"])
def _each_kind_of_cells(request, monkeypatch):
    if request.param == "in regions":
        monkeypatch.setattr(approximate, "MAX_FLAT_CELLS", 0)


@pytest.mark.usefixtures("_each_kind_of_cells")
@pytest.mark.parametrize("sentinel", [1e8, 3e38])
def test_a_few_extreme_rows_leave_the_others_their_neighbours(sentinel):
    x = blobs(24_000, clusters=5)[0].astype(np.float32)
    exact = nearest_neighbours(x[:-3])
    x[-3:] = sentinel
    graph = approximate_neighbours(x, 30)
    assert (graph >= 0).all()
    assert recall(graph[:-3], exact) > 0.95


@pytest.mark.usefixtures("_each_kind_of_cells")
def test_wide_data_gets_nearly_its_exact_neighbours(monkeypatch):
    monkeypatch.setattr(fused_graph, "MAX_EXACT_ROWS", 1000)
    x = blobs(8000, clusters=5)[0] @ np.random.default_rng(1).normal(size=(6, 150)).astype("f4")
    graph = fused_graph.neighbour_graph(x)
    assert recall(graph, nearest_neighbours(x)) > 0.95
    np.testing.assert_array_equal(graph, fused_graph.neighbour_graph(x))


@pytest.mark.usefixtures("_each_kind_of_cells")
def test_repeated_rows_and_outliers_get_a_full_set_of_others():
    random = np.random.default_rng(0)
    x = np.concatenate([np.eye(4).repeat(5000, axis=0), 1e4 * random.normal(size=(200, 4))])
    graph = approximate_neighbours(x.astype(np.float32), 30)
    assert (graph >= 0).all()
    assert (graph != np.arange(len(x))[:, None]).all()
    assert (np.diff(np.sort(graph), axis=1) > 0).all()
    np.testing.assert_array_equal(x[graph[:20_000, 0]], x[:20_000])


def test_fusing_and_smoothing_in_blocks_change_nothing(monkeypatch):
    graphs = [nearest_neighbours(blobs(300, seed=seed)[0]) for seed in range(3)]
    rough = np.random.default_rng(0).integers(4, size=300)
    whole = fused(graphs), Graph(graphs[0], 10).smoothed(rough, 2)
    monkeypatch.setattr(neighbours, "FUSED_ROWS", 70)
    monkeypatch.setattr(partitions, "MAX_VOTES_AT_ONCE", 4 * 70)
    np.testing.assert_array_equal(fused(graphs), whole[0])
    np.testing.assert_array_equal(Graph(graphs[0], 10).smoothed(rough, 2), whole[1])


def test_a_sample_of_the_edges_gives_about_the_objective_of_all(monkeypatch):
    x, labels = blobs(3000)
    found, graph = np.where(x[:, 5] > 0.5, 3, labels), nearest_neighbours(x)
    exact = Graph(graph, 10).separation(found, 4), Graph(graph, 10).modularity(found)
    monkeypatch.setattr(partitions, "MAX_SCORED_ROWS", 1000)
    sampled = Graph(graph, 10).separation(found, 4), Graph(graph, 10).modularity(found)
    assert sampled != exact
    assert sampled == pytest.approx(exact, abs=0.02)


@pytest.mark.usefixtures("low_limits")
@pytest.mark.parametrize("form", [form for form in FORMS if "-" not in form])
def test_a_readout_that_is_fitted_on_a_sample_answers_every_row_of_sorted_data(form):
    x, labels = blobs(180)
    order = labels.argsort(kind="stable")
    trial = finished(trial_of(form, on_cpu(x[order], labels[order]), epochs=16))
    assert len(trial.assignments) == 180
    assert min(v for name, v in trial.history[-1].items() if name.startswith("acc")) > 0.9


@pytest.mark.usefixtures("low_limits")
def test_a_probe_finds_the_few_labels_in_large_data():
    x, labels = blobs(600)
    labels[24:] = UNLABELLED
    sizes = np.full(3, 8)
    held_out = Dataset(*blobs(90, seed=1), class_sizes=sizes)
    dataset = Dataset(x, labels, nearest_neighbours(x), class_sizes=sizes, validation=held_out)
    trial = new_trial(DeviceData(dataset, torch.device("cpu")), "simclr", objective="knn_acc")
    assert finished(trial).history[-1]["objective"] > 0.9


def test_blocks_give_the_assignments_of_one_pass(request):
    whole = finished(new_trial(overcluster=2, smoothing=1))
    request.getfixturevalue("low_limits")
    assert_close(finished(new_trial(overcluster=2, smoothing=1)).assignments, whole.assignments)


@pytest.mark.usefixtures("low_limits")
@pytest.mark.parametrize("method", ["kmeans", "spectral"])
def test_rows_outside_the_sample_follow_the_graph_and_are_never_read(method, monkeypatch):
    monkeypatch.setattr(observation.Observer, "blocks", None)
    trial = finished(new_trial(on_cpu(*blobs(900)), method, from_sample=True))
    assert trial.history[-1]["acc"] > 0.99


def test_an_island_without_a_sampled_row_is_linked_to_the_nearest():
    x, labels = blobs(300)
    x[-40:] = x[-1]
    links = links_to_sample(on_cpu(x).dataset, np.arange(60))
    assert (labels[links[:-40]] == labels[:-40]).all()
    assert (labels[links[-40:]] == labels[-1]).all()
