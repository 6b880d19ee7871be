import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import normalized_mutual_info_score

from training.clustering.consensus import vote
from training.clustering.metrics import label_scores, pairwise_nmi
from training.core.dataset import Dataset
from training.core.neighbours.exact import nearest_neighbours
from training.registry import TASKS
from training.selection.objectives import OBJECTIVES

from support import blobs
from trials import scored


def agreement(first, second, clusters):
    return scored("agreement", first, None, clusters, (first, second))


def noisy_copies(truth, count, clusters, wrong, seed=0):
    """Copies of a clustering, each with its own numbering and its own mistakes."""
    random = np.random.default_rng(seed)
    guesses = random.integers(clusters, size=(count, len(truth)))
    copies = np.where(random.random(guesses.shape) < wrong, guesses, truth)
    return np.stack([random.permutation(clusters)[copy] for copy in copies])


def test_balanced_accuracy_notices_a_lost_small_class():
    labels = np.array([0] * 90 + [1] * 10)
    scores = label_scores(np.zeros(100, int), labels)
    assert (scores["acc"], scores["balanced_acc"]) == (0.9, 0.5)


def test_unlabelled_samples_are_not_scored():
    assert label_scores(np.array([1, 0, 0, 1]), np.array([0, 1, -1, -1]))["acc"] == 1


def test_pairwise_nmi_matches_scikit_learn():
    clusterings = noisy_copies(np.arange(200) % 4, 5, 4, wrong=0.4)
    expected = [normalized_mutual_info_score(a, b) for a, b in combinations(clusterings, 2)]
    assert sorted(pairwise_nmi(clusterings, 4, seed=0)) == pytest.approx(sorted(expected))


def test_objectives_give_collapse_and_chance_nothing():
    x, labels = blobs(300)
    data, one = Dataset(x, neighbours=nearest_neighbours(x)), np.zeros(300, int)
    shuffled = np.random.default_rng(0).permutation(labels)
    assert scored("modularity", labels, data, 3) == pytest.approx(2 / 3, abs=0.01)
    assert agreement(labels, labels, 3) == pytest.approx(1)
    assert scored("modularity", one, data, 3) == agreement(one, one, 3) == 0
    assert abs(scored("modularity", shuffled, data, 3)) < 0.05
    assert abs(agreement(labels, shuffled, 3)) < 0.15


def test_splitting_off_one_outlier_is_still_collapse():
    assignments = np.array([1] + [0] * 999)
    assert TASKS["cluster"].size_scores(assignments, 2, OBJECTIVES["agreement"])["collapsed"]
    assert agreement(assignments, assignments, 2) < 0.01


def test_the_consensus_beats_its_members_and_doubts_its_mistakes():
    truth = np.arange(3000) % 5
    members = noisy_copies(truth, 7, 5, wrong=0.5)
    consensus = vote(members, np.ones(7), 5)
    best_member = max(label_scores(member, truth)["acc"] for member in members)
    assert label_scores(consensus.assignments, truth)["acc"] > best_member + 0.2
    sure = consensus.confidence > 0.7
    assert label_scores(consensus.assignments[sure], truth[sure])["acc"] > 0.99


def test_weight_decides_and_a_tie_goes_to_the_better_member():
    members = np.array([[0, 0, 0, 0, 1, 1, 0], [1, 1, 1, 1, 0, 0, 0]])
    tied, outweighed = (vote(members, np.array(weights), 2) for weights in ([1, 1], [1, 3]))
    assert tied.assignments.tolist() == [0, 0, 0, 0, 1, 1, 0]
    assert outweighed.assignments.tolist() == [0, 0, 0, 0, 1, 1, 1]
    assert outweighed.confidence.tolist() == [1] * 6 + [0.75]
    assert outweighed.agreement.tolist() == [6 / 7, 1]


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 6), st.integers(2, 7), st.integers(0, 99))
def test_members_that_agree_are_followed_whatever_their_numbering(count, clusters, seed):
    truth = np.random.default_rng(seed).integers(clusters, size=40)
    consensus = vote(noisy_copies(truth, count, clusters, 0, seed), np.ones(count), clusters)
    assert label_scores(consensus.assignments, truth)["acc"] == 1
    assert (consensus.confidence == 1).all()
    assert (np.diff(np.bincount(consensus.assignments)) <= 0).all()


def test_the_consensus_holds_no_array_of_samples_by_samples():
    members = noisy_copies(np.arange(100_000) % 10, 4, 10, wrong=0.2)
    tracemalloc.start()
    vote(members, np.ones(4), 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * members.nbytes
