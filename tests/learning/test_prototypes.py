"""ConCURL on prototypes alone."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from torch.testing import assert_close

from training.learning.losses.clustering import UnbalancedTransport, sinkhorn

from trials import finished, new_trial, on_cpu


def scores_that_favour_one_cluster():
    scores = torch.rand(300, 3, generator=torch.Generator().manual_seed(0)) / 10
    return scores + torch.tensor([0.08, 0, 0])


def test_the_transport_runs_from_free_sizes_to_sinkhorns():
    scores = scores_that_favour_one_cluster()
    free, between, equal = (
        UnbalancedTransport(3, 0.03, balance).codes(scores, 50) for balance in (0, 0.5, 1)
    )
    assert_close(free, (scores / 0.03).softmax(dim=1))
    assert_close(equal, sinkhorn(scores, 0.03, 50))
    assert equal[:, 0].sum() + 20 < between[:, 0].sum() < free[:, 0].sum() - 20


def test_the_transport_goes_on_from_the_last_batch():
    scores, transport = scores_that_favour_one_cluster(), UnbalancedTransport(3, 0.01, 1)
    sizes = [transport.codes(scores, 1)[:, 0].sum() for _ in range(30)]
    assert sizes[0] > 120
    assert sizes[-1] == pytest.approx(100, abs=1)


def overlapping(sizes, seed):
    random, labels = np.random.default_rng(seed), np.repeat(range(3), sizes)
    x = 3.2 * np.eye(3, 24)[labels] + random.normal(size=(len(labels), 24))
    return on_cpu(x.astype(np.float32), labels)


def median_accuracy(sizes, **settings):
    trials = (
        new_trial(overlapping(sizes, seed), "concurl_prototypes", seed=seed, **settings)
        for seed in range(3)
    )
    return np.median([finished(trial).history[-1]["acc"] for trial in trials])


def test_training_improves_on_its_start():
    x, digits = load_digits(return_X_y=True)
    kept = np.isin(digits, (3, 5, 9))
    data = on_cpu(x[kept].astype(np.float32), np.unique(digits[kept], return_inverse=True)[1])

    def accuracy(seed, learning_rate):
        settings = {"start": "kmeans", "balance": 1.0, "learning_rate": learning_rate}
        return finished(new_trial(data, "concurl_prototypes", seed=seed, **settings)).history[-1][
            "acc"
        ]

    untrained, trained = ([accuracy(seed, rate) for seed in range(3)] for rate in (1e-12, 0.02))
    assert np.median(untrained) < 0.9 < np.median(trained)


def test_full_balance_suits_only_equal_clusters():
    assert median_accuracy((200, 200, 200), balance=1.0) > 0.95
    assert median_accuracy((500, 60, 60), balance=1.0) < 0.7


@pytest.mark.parametrize(
    "change", [{"w_consensus": 0.0}, {"num_transforms": 1}, {"projection_dim": 2}], ids=str
)
def test_each_setting_of_the_consensus_loss_changes_what_is_learned(change):
    noise = on_cpu(np.random.default_rng(0).normal(size=(300, 24)).astype(np.float32))
    first, again, changed = (
        finished(new_trial(noise, "concurl_prototypes", steps=30, **own)).assignments
        for own in ({}, {}, change)
    )
    assert (first == again).all()
    assert (first != changed).any()
