"""Ranking, merging and smoothing on the neighbour graph, and the test for structure."""

import numpy as np
import pytest
import torch

from training.clustering.consensus import stability, vote, weights_by_separation
from training.clustering.fusion import fused_graph
from training.clustering.metrics import label_scores
from training.clustering.partitions import Graph, size_bonus
from training.clustering.structure import best_supported, weigh_evidence
from training.core.dataset import DataKind, Dataset
from training.core.neighbours.exact import fused, nearest_neighbours
from training.networks.hog import GradientHistograms

from support import blobs
from trials import finished, new_trial, on_cpu, scored


def unequal_groups(sizes=(300, 40, 20)):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(0).normal(size=(len(labels), 2))
    x = (noise + 9 * np.array([[0, 0], [1, 0], [0, 1]])[labels]).astype(np.float32)
    return Dataset(x, labels, nearest_neighbours(x))


def test_separation_keeps_a_large_group_whole_where_modularity_cuts_it():
    data = unequal_groups()
    halved = np.where(data.labels == 0, data.x[:, 0] > 0, 2)
    assert scored("separation", data.labels, data, 3) > scored("separation", halved, data, 3)
    assert scored("modularity", data.labels, data, 3) < scored("modularity", halved, data, 3)


def test_collapse_and_chance_score_nothing_and_an_empty_cluster_costs_its_share():
    data = unequal_groups()
    assert scored("separation", np.zeros(len(data), int), data, 3) == pytest.approx(0)
    shuffled = np.random.default_rng(0).permutation(data.labels)
    assert abs(scored("separation", shuffled, data, 3)) < 0.05
    joined = data.labels.clip(max=1)
    assert scored("separation", joined, data, 3) == pytest.approx(2 / 3 + size_bonus(joined, 3))


def test_the_bonus_does_not_prefer_a_milder_long_tail():
    def bonus(ratio):
        return size_bonus(
            np.repeat(range(10), np.geomspace(1000, 1000 * ratio, 10).astype(int)), 10
        )

    assert bonus(1) > bonus(0.2) + 0.02
    assert bonus(0.2) == pytest.approx(bonus(0.1), abs=0.001)
    assert bonus(0.1) > size_bonus(np.repeat(range(10), [1000] + [1] * 9), 10) + 0.02


def test_leaks_match_a_count_of_the_mutual_edges():
    x = np.random.default_rng(0).normal(size=(60, 2))
    graph, sides = Graph(nearest_neighbours(x), reach=3), (x[:, 0] > 0.5).astype(int)
    near = [set(row[:6]) for row in graph.neighbours]
    edges = [(sides[i], sides[j]) for i in range(60) for j in near[i] if i in near[j]]
    for side, leak in enumerate(graph.leaks(sides, 2)):
        ends = [other for own, other in edges if own == side]
        by_chance = 1 - len(ends) / len(edges)
        assert leak == pytest.approx(np.mean(np.array(ends) != side) / by_chance)


def test_overclustering_finds_the_small_groups_that_balanced_training_loses():
    data, settings = (
        unequal_groups((280, 60, 60)),
        {"epochs": 60, "batch_size": 200, "readout": "scores"},
    )
    plain, merged = (
        finished(new_trial(on_cpu(data.x, data.labels), overcluster=n, smoothing=3, **settings))
        for n in (1, 6)
    )
    assert plain.history[-1]["acc"] < merged.history[-1]["acc"] - 0.05
    assert merged.history[-1]["balanced_acc"] > 0.95
    assert set(merged.assignments) == {0, 1, 2}


def test_smoothing_mends_scattered_mistakes():
    data = unequal_groups()
    spoilt = data.labels.copy()
    spoilt[::10] = (spoilt[::10] + 1) % 3
    assert label_scores(Graph.of(data, 3).smoothed(spoilt, 3), data.labels)["acc"] == 1


def test_smoothing_spares_a_group_that_is_smaller_than_a_neighbourhood():
    data = unequal_groups((100, 100, 3))
    np.testing.assert_array_equal(Graph.of(data, 3).smoothed(data.labels, 3), data.labels)


def test_a_group_that_holds_nearly_everything_is_no_collapse_under_separation():
    data = unequal_groups((2400, 12, 12))
    trial = new_trial(on_cpu(data.x, data.labels), "spectral", objective="separation")
    last = finished(trial).history[-1]
    assert (last["balanced_acc"], last["collapsed"]) == (1, False)


def test_a_graph_of_hubs_does_not_change_the_near_neighbours_of_the_fused_one():
    sound = unequal_groups().neighbours
    hubs = (np.arange(30) + 30 * (np.arange(len(sound))[:, None] < 30)).astype(np.int32)
    np.testing.assert_array_equal(fused([hubs, sound])[:, :10], sound[:, :10])


def test_stability_is_low_for_the_clusters_that_others_join():
    answer = np.repeat([0, 1, 2], 10)
    found = stability(answer, [2 - answer, answer.clip(max=1)])
    np.testing.assert_allclose(found, [1, 0.75, 0.75])


@pytest.mark.parametrize("groups", [3, 6])
def test_the_evidence_picks_the_number_of_clear_groups(groups):
    evidence = weigh_evidence(Dataset(blobs(300, groups, 12)[0]), range(2, 10), seed=0)
    assert best_supported(evidence) == groups


def test_strokes_are_neighbours_by_their_direction_wherever_they_lie_and_however_bright():
    random, directions = np.random.default_rng(0), np.arange(200) % 2
    images = random.uniform(0, 0.8, (200, 1, 1, 1)) + random.normal(0, 0.002, (200, 1, 15, 15))
    for image, direction in zip(images, directions, strict=True):
        (image[0].T if direction else image[0])[random.integers(2, 13)] += 0.1
    data = Dataset(images.astype(np.float32), kind=DataKind.SMALL_GREY_IMAGES)

    def purity(graph):
        return (directions[graph[:, :10]] == directions[:, None]).mean()

    histograms = GradientHistograms(data.sample_shape)(torch.tensor(data.x))
    assert purity(nearest_neighbours(histograms.numpy())) > 0.95
    assert purity(fused_graph(data, [None])) > purity(nearest_neighbours(data.x)) + 0.2


@pytest.mark.parametrize(("gap", "follows"), [(0.001, "the others"), (0.01, "the winner")])
def test_a_clear_lead_is_not_outvoted_but_a_near_tie_is(gap, follows):
    members = np.array([[0, 0, 0, 0, 1, 1], *[[0, 0, 0, 1, 1, 1]] * 3])
    weights = weights_by_separation(1 - gap * np.array([0, 1, 1, 1]), winners_leak=0.05)
    found = vote(members, weights, 2).assignments
    assert (found[3] == found[0]) == (follows == "the winner")
