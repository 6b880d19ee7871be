"""Settling the samples that lie between clusters."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits, make_circles, make_moons

from training.clustering import lda_refinement as borders
from training.clustering.consensus import tally
from training.clustering.fused_features import fused_features
from training.clustering.lda_refinement import refine_with_lda
from training.clustering.partitions import Graph
from training.core.dataset import DataKind, Dataset
from training.core.neighbours.exact import nearest_neighbours
from training.data.prepare.rescaling import fit_rescalings


def faint_groups(sizes=(500, 300, 200)):
    """Two features tell the groups apart, and 38 noisier ones do not."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    x = np.random.default_rng(0).normal(size=(len(labels), 40)) * np.repeat([0.4, 1], [2, 38])
    x[:, :2] += 2.4 * np.array([[0, 0], [1, 0], [0, 1]])[labels]
    return x.astype(np.float32), labels


def smoothed(x, labels):
    return Graph(nearest_neighbours(x), 10).smoothed(labels, 1)


def settle(x, assignments, clusters=3):
    return refine_with_lda(assignments, clusters, nearest_neighbours(x)[:, :10], x.__getitem__)


@pytest.mark.parametrize("fitted_rows", [10_000, 400])
def test_it_mends_what_noisy_neighbours_got_wrong(fitted_rows, monkeypatch):
    monkeypatch.setattr(borders, "MAX_FITTED_ROWS", fitted_rows)
    x, labels = faint_groups()
    start = smoothed(x, labels)
    settled = settle(x, start)
    assert (start != labels).sum() > 30
    assert (settled != labels).sum() < (start != labels).sum() / 3


def test_rings_keep_their_shape_among_many_features():
    x, rings = make_circles(600, noise=0.08, factor=0.4, random_state=0)
    wide = x @ np.random.default_rng(0).normal(size=(2, 20))
    assert (settle(wide, rings, 2) == rings).mean() > 0.98


def test_data_of_few_features_is_left_to_its_neighbours():
    x, moons = make_moons(600, noise=0.2, random_state=0)
    start = smoothed(x, moons)
    np.testing.assert_array_equal(settle(x, start, 2), start)


def test_nothing_moves_if_too_few_rows_fit_in_memory(monkeypatch):
    monkeypatch.setattr(borders, "MAX_VALUES_AT_ONCE", 40 * 100)
    x, labels = faint_groups()
    start = smoothed(x, labels)
    np.testing.assert_array_equal(settle(x, start), start)


def test_common_features_give_each_way_to_measure_its_say():
    images = load_digits().images[:300, None].astype(np.float32) / 16
    dataset = fit_rescalings(Dataset(images, kind=DataKind.SMALL_GREY_IMAGES), None)
    ways = 1 + len(dataset.sound_rescalings)
    scalings = ["standard", *dataset.sound_rescalings]
    variances = fused_features(dataset, torch.device("cpu"), scalings)(np.arange(300)).var(axis=0)
    by_way = np.add.reduceat(variances, 64 * np.arange(ways + 1))
    assert ways > 1
    np.testing.assert_allclose(by_way, [*[1] * ways, 2 * ways], rtol=1e-3)


def test_no_cluster_vanishes_and_an_empty_one_stays_empty():
    x, labels = faint_groups()
    x[1:12] = x[0]
    labels[0] = 4
    settled = settle(x, labels, clusters=5)
    assert set(settled) == {0, 1, 2, 4}


@pytest.mark.filterwarnings("error")
def test_identical_samples_go_by_their_neighbours():
    settled = settle(np.ones((40, 12), np.float32), np.arange(40) % 2, clusters=2)
    assert set(settled) == {0, 1}


def test_the_votes_are_counted_for_the_settled_clusters():
    members = np.array([[0, 0, 0, 1, 1], [1, 1, 0, 0, 0]])
    found = tally(members, np.array([3.0, 1.0]), np.array([0, 0, 1, 1, 1]), 2)
    assert found.assignments.tolist() == [1, 1, 0, 0, 0]
    assert found.confidence.tolist() == [1, 1, 0.25, 1, 1]
    assert found.agreement.tolist() == [0.8, 1]
