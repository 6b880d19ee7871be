import numpy as np
import pytest
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close

from consweep.losses import act_loss, barlow_twins_loss, haochen_loss, simclr_loss
from training.core.dataset import Problem
from training.learning.batches import Batch
from training.learning.losses.act import whiten
from training.learning.methods.act import VARIANTS, ACTSettings
from training.learning.methods.base import Moment
from training.selection.probes import (
    LabelledFeatures,
    fit_linear_probe,
    knn_predictions,
    linear_scores,
)

from support import blobs, reference
from trials import ALONE, new_trial

REFERENCE = reference("act")
VIEWS = torch.randn(3, 12, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def double(values):
    return torch.tensor(values, dtype=torch.float64)


def assert_matches(found, expected):
    assert_close(found, double(expected), atol=1e-8, rtol=0)


@pytest.mark.parametrize("name", [*VARIANTS, "published_no_whitening"])
def test_acts_reference_cases(name):
    inputs, case = REFERENCE["inputs"], REFERENCE["cases"][name]
    h = double(inputs["h"]).requires_grad_()
    shuffled = h[:, inputs["permutation"]]
    terms = act_loss(
        shuffled,
        case["lambda"],
        slice_size=inputs["slice_size"] if case["whiten"] else None,
        scale=case["scale"],
        g_source=case["g_source"],
        stored_g=double(inputs["G_prev"]),
    )
    terms.loss.backward()
    whitened = whiten(shuffled, inputs["slice_size"])[0][0, np.argsort(inputs["permutation"])]
    found = {
        "align": terms.align,
        "reg": terms.regulariser,
        "loss": terms.loss,
        "grad_h": h.grad,
        "G_next": terms.residual,
        "whitened_view1": whitened,
    }
    for key in found.keys() & case.keys():
        assert_matches(found[key], case[key])
    if switches := VARIANTS.get(name):
        assert all(getattr(switches, key) == case[key] for key in ("whiten", "scale", "g_source"))


@pytest.mark.parametrize(
    ("name", "loss"),
    [("barlow_twins", barlow_twins_loss), ("haochen", haochen_loss), ("simclr", simclr_loss)],
)
def test_the_baselines_reference_cases(name, loss):
    h, case = double(REFERENCE["inputs"]["h"]).requires_grad_(), REFERENCE["cases"][name]
    found = loss(h, case.get("lambda") or case["temperature"])
    assert_matches(found, case["loss"])
    assert_matches(torch.autograd.grad(found, h)[0], case["grad_h"])


def test_knns_reference_case_with_tied_votes():
    case = REFERENCE["cases"]["knn"]
    training = LabelledFeatures(double(case["x_train"]), torch.tensor(case["y_train"]))
    assert knn_predictions(training, double(case["x_test"])).tolist() == case["predictions"]


def test_with_g_from_the_same_pair_the_gradient_is_the_plain_penaltys_at_half_the_weight():
    views = VIEWS[:2].clone().requires_grad_()
    first, second = normalize(views, dim=2) * 3**0.5
    penalty = (first.T @ second / 12 - torch.eye(3)).square().sum()
    plain = (first - second).square().sum(dim=1).mean() + 0.2 * penalty
    found = act_loss(views, 0.4, scale="sphere").loss
    assert_close(*(torch.autograd.grad(loss, views) for loss in (found, plain)))


def test_each_slice_is_whitened():
    for rows in whiten(VIEWS, 6)[0].reshape(6, 6, 3):
        assert_close(rows.T.cov(), torch.eye(3, dtype=torch.float64))


def test_a_slice_that_cannot_be_whitened_is_tried_again_and_counted():
    flat = VIEWS.clone()
    flat[0, :6] = 1
    whitened, failures = whiten(flat, 6)
    assert (failures, whitened.isfinite().all()) == (1, True)


def test_g_is_the_previous_steps_residual_and_evaluation_leaves_it_alone():
    trial = new_trial(method="act", variant="paper")
    batch = Batch(list(torch.randn(4, 16, 6)), ALONE.share_of(16))
    residual = act_loss(trial.method.projections(batch), scale="sphere").residual
    trial.backward(batch, Moment("train", 0))
    trial.method.after_step(batch, Moment("train", 0))
    assert_close(trial.method.state_dict()["g"], residual)

    trial.advance()
    g = trial.method.g.clone()
    trial.evaluate()
    assert_close(trial.method.g, g, atol=0, rtol=0)
    assert trial.history[-1]["g_cosine"] < 0.999


@pytest.mark.parametrize(
    ("dimension", "samples", "batch", "slice_size"),
    [(32, 5000, 256, 64), (64, 5000, 256, 128), (512, 5000, 1024, 1024), (48, 150, 150, 150)],
)
def test_the_batch_and_its_slices_follow_the_dimension(dimension, samples, batch, slice_size):
    settings = ACTSettings(embedding_dim=dimension)
    rows = settings.batch_size_for(Problem(samples, (6,), 3))
    assert (rows, settings.slice_size_in(rows)) == (batch, slice_size)


def test_a_linear_probe_separates_what_is_separable():
    training, held_out = (
        LabelledFeatures.of(torch.tensor(x), labels) for x, labels in (blobs(), blobs(seed=1))
    )
    scores = linear_scores(fit_linear_probe(training, 50, 0, torch.device("cpu")), held_out)
    assert scores["linear_acc"] > 0.95
