import numpy as np
import pytest
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close

from training.core.dataset import DataKind, Problem
from training.learning.batches import Batch
from training.learning.methods.base import Moment
from training.learning.methods.concurl import ConCURL, ConCURLSettings
from training.networks.encoders import Architecture
from training.selection.observation import Diverged
from training.trials.evaluator import readout_columns

import slow_concurl
from support import blobs
from trials import ALONE, finished, hidden_clusters, new_trial, noise_images, on_cpu, saved_state


@pytest.mark.parametrize("transform", ["projection", "diagonal"])
def test_it_finds_easy_clusters_and_logs_all_that_it_declares(transform):
    trial = finished(new_trial(epochs=20, transform=transform))
    last = trial.history[-1]
    assert last["acc"] > 0.95
    assert last["loss"] < trial.history[0]["loss"]
    assert {*ConCURL.logged, *readout_columns(ConCURL)} <= set(last)


def test_the_methods_loss_is_the_weighted_sum_of_the_papers_three():
    method = new_trial(w_byol=0.5, w_cluster=2.0, w_consensus=3.0).method.double().eval()
    views = list(torch.randn(2, 10, 6, dtype=torch.float64))
    found = method(Batch(views, ALONE.share_of(10)), Moment("train", 0))

    features = [method.encoder(view) for view in views]
    z = torch.stack([method.cluster_head(f) for f in features])
    l2, l3 = slow_concurl.cluster_and_consensus(z, method.prototypes, method.transforms.matrices)
    predictions = torch.stack([method.predictor(method.projector(f)) for f in features])
    l1 = slow_concurl.byol(predictions, [method.target(view) for view in views])
    assert_close(found["loss"], 0.5 * l1 + 2 * l2 + 3 * l3)


@pytest.mark.parametrize(
    ("weights", "terms", "readouts"),
    [
        ((1, 0, 0), {"loss_byol"}, {"kmeans"}),
        ((1, 1, 0), {"loss_byol", "loss_cluster"}, {"scores", "codes", "kmeans"}),
        ((0, 1, 0), {"loss_cluster"}, {"scores", "codes", "kmeans"}),
        ((1, 0, 1), {"loss_byol", "loss_consensus"}, {"kmeans"}),
    ],
)
def test_baselines_leave_out_what_has_no_weight(weights, terms, readouts):
    names = ("w_byol", "w_cluster", "w_consensus")
    trial = finished(new_trial(**dict(zip(names, map(float, weights), strict=True))))
    last = trial.history[-1]
    assert {name for name in last if name.startswith("loss_")} == terms
    assert {name.removeprefix("acc_") for name in last if name.startswith("acc_")} == readouts
    assert all(p.grad is not None for p in trial.method.parameters() if p.requires_grad)


def test_prototypes_keep_unit_length():
    prototypes = finished(new_trial()).method.prototypes
    assert_close(prototypes, normalize(prototypes, dim=1))


@pytest.mark.parametrize("x", [blobs()[0], noise_images(40, 1, 8, 8), noise_images(40, 3, 8, 8)])
def test_a_restored_trial_ends_exactly_as_an_unbroken_one(x):
    data, settings = on_cpu(x), {"encoder": "mlp" if x.ndim == 2 else "small_cnn"}
    unbroken = finished(new_trial(data, **settings))
    broken = new_trial(data, **settings)
    broken.advance()
    restored = new_trial(data, **settings)
    restored.load_state_dict(saved_state(broken))

    assert finished(restored).history == unbroken.history
    assert_close(restored.method.state_dict(), unbroken.method.state_dict(), atol=0, rtol=0)


def test_evaluation_has_its_own_interval_and_does_not_change_training():
    often = finished(new_trial(epochs=10, eval_every=1))
    seldom = finished(new_trial(epochs=10, eval_every=4, milestones=(0.25,)))
    assert [row["epoch"] for row in seldom.history if "objective" in row] == [3, 4, 8, 10]
    assert seldom.history[-1] == often.history[-1]


def test_labels_only_add_scores():
    x, labels = blobs()
    shuffled = np.random.default_rng(0).permutation(labels)
    trials = [finished(new_trial(on_cpu(x, given))) for given in (labels, shuffled, None)]
    assert len({trial.history[-1]["objective"] for trial in trials}) == 1
    assert trials[0].history[-1]["acc"] > trials[1].history[-1]["acc"]
    assert "acc" not in trials[2].history[-1]


@pytest.mark.parametrize(("samples", "batch_size"), [(20, 128), (33, 32), (3, 2)])
def test_small_and_uneven_data_gives_one_assignment_per_sample(samples, batch_size):
    trial = finished(new_trial(on_cpu(*blobs(samples)), batch_size=batch_size))
    assert len(trial.assignments) == samples


def test_agreement_is_measured_with_the_same_views_whatever_the_trial_trains_with():
    data = on_cpu(noise_images(60, 1, 8, 8))
    trial = finished(new_trial(data, objective="agreement", strength=0.0, encoder="small_cnn"))
    # Its own views are identical, and would agree perfectly.
    assert trial.history[-1]["objective"] < 0.6


def test_nan_is_an_error():
    with pytest.raises(Diverged, match="NaN"):
        finished(new_trial(temperature=1e-45))


def test_bfloat16_learns_too():
    trial = new_trial(hidden_clusters(), epochs=30, eval_every=30, precision="bfloat16")
    assert finished(trial).history[-1]["acc"] > 0.95


@pytest.mark.parametrize("name", ["mlp", "small_cnn", "resnet18", "resnet34", "resnet50"])
def test_encoders_take_any_channels_and_shape(name):
    encoder = Architecture(name).build((5, 9, 12))
    assert encoder(torch.rand(2, 5, 9, 12)).shape == (2, encoder.width)


@pytest.mark.parametrize(("side", "kernel"), [(32, 3), (96, 7)])
def test_resnets_keep_small_images_whole_in_their_stem(side, kernel):
    network = Architecture("resnet18").build((3, side, side))[1]
    assert network.conv1.kernel_size == (kernel, kernel)
    assert isinstance(network.maxpool, torch.nn.Identity) == (side == 32)


@pytest.mark.parametrize(
    ("problem", "batch_size", "epochs"),
    [
        (Problem(1797, (1, 8, 8), 10, kind=DataKind.SMALL_GREY_IMAGES), 128, 40),
        (Problem(20, (6,), 3), 20, 100),
        (Problem(10**6, (384,), 100), 800, 4),
        (Problem(50_000, (3, 32, 32), 10, kind=DataKind.PHOTOS), 128, 100),
    ],
)
def test_default_batch_size_and_length_suit_the_data(problem, batch_size, epochs):
    settings = ConCURLSettings()
    assert (settings.batch_size_for(problem), settings.epochs_for(problem)) == (batch_size, epochs)


def test_an_annealed_rate_falls_to_nearly_nothing():
    trial = finished(new_trial(on_cpu(blobs()[0]), "concurl", learning_rate=0.01, anneal=True))
    (group,) = trial.state_dict()["optimiser"]["param_groups"]
    assert 0 < group["lr"] < 0.002
