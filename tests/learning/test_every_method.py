"""What every registered method must do. test_workers.py has the same for two workers."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from training.learning.batches import Batch
from training.learning.methods.base import Moment
from training.registry import METHODS, task_of
from training.trials.evaluator import readout_columns

from support import blobs
from trials import (
    ALONE,
    ASSIGNING,
    FORMS,
    UNTRAINED,
    finished,
    hidden_clusters,
    noise_images,
    on_cpu,
    saved_state,
    trial_of,
)

every_form = pytest.mark.parametrize("form", FORMS)
trained_forms = pytest.mark.parametrize("form", [form for form in FORMS if form not in UNTRAINED])


@every_form
def test_it_finds_easy_clusters_and_logs_what_it_declares(form):
    trial = finished(trial_of(form, epochs=24))
    assert trial.history[-1]["acc"] > 0.9
    logged, kind = {name for row in trial.history for name in row}, type(trial.method)
    if form in METHODS:
        assert {*kind.logged, *readout_columns(kind)} <= logged


@trained_forms
def test_it_finds_clusters_that_it_does_not_find_without_learning(form):
    def accuracy(seed, epochs, learning_rate):
        # A classifier's head learns at a rate of its own, so it needs more noise.
        data, own = hidden_clusters(seed, noise=2 if form.startswith("score") else 1), {}
        if form.startswith("protocol"):  # It uses no neighbours, and so keeps the noise.
            data, own = on_cpu(*blobs(192, seed=seed), view_widths=(3, 3)), {"readout": "heads"}
        own |= {"epochs": epochs, "eval_every": epochs, "learning_rate": learning_rate}
        return finished(trial_of(form, data, seed=seed, **own)).history[-1]["acc"]

    trained, untrained = (
        np.median([accuracy(seed, *schedule) for seed in range(3)])
        for schedule in ((30, 0.01), (4, 1e-12))
    )
    assert untrained < 0.8 < trained


@trained_forms
def test_training_lowers_its_loss_and_moves_its_encoder(form):
    trial = trial_of(form, epochs=16)
    before = [parameter.clone() for parameter in trial.method.encoder.parameters()]
    finished(trial)
    losses = [row["loss"] for row in trial.history if row["stage"] == trial.history[0]["stage"]]
    assert np.mean(losses[-2:]) < losses[0]
    assert not any(map(torch.equal, before, trial.method.encoder.parameters()))


@trained_forms
def test_it_restores_exactly_from_every_epoch_of_every_stage(form):
    data = on_cpu(*blobs(64), view_widths=(2, 4))
    unbroken = finished(trial_of(form, data, epochs=8))
    trial = trial_of(form, data, epochs=8)
    while not trial.finished:
        trial.advance(seconds=0)
        state, trial = saved_state(trial), trial_of(form, data, epochs=8)
        trial.load_state_dict(state)
    assert trial.history == unbroken.history
    assert_close(trial.method.state_dict(), unbroken.method.state_dict(), atol=0, rtol=0)


@trained_forms
@pytest.mark.parametrize(
    ("samples", "labels"),
    [
        pytest.param(torch.ones(8, 6), [0, 1] * 4, id="identical"),
        pytest.param(torch.zeros(8, 6), [0, 1] * 4, id="zeros"),
        pytest.param(torch.eye(8, 6), [0] * 8, id="one class"),
        pytest.param(torch.eye(8, 6), [0] * 6 + [1, 2], id="singletons"),
    ],
)
def test_a_degenerate_batch_gives_a_finite_loss_and_gradients(form, samples, labels):
    trial = trial_of(form)
    for stage in trial.method.stages():
        batch = Batch([samples] * stage.views, ALONE.share_of(8), torch.tensor(labels))
        terms = trial.backward(batch, Moment(stage.name, 0))
        gradients = [p.grad for p in trial.method.parameters() if p.grad is not None]
        assert gradients
        assert all(value.isfinite().all() for value in (*terms.values(), *gradients))


@every_form
@pytest.mark.parametrize(("samples", "batch_size"), [(20, 128), (33, 32)])
def test_small_and_uneven_data_gives_one_answer_per_sample(form, samples, batch_size):
    trial = finished(trial_of(form, on_cpu(*blobs(samples)), batch_size=batch_size))
    assert len(trial.assignments) == samples


@pytest.mark.parametrize("method", ASSIGNING)
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_it_takes_photos(method, precision):
    data = on_cpu(noise_images(16, 3, 8, 8), np.arange(16) % 3)
    settings = {"encoder": "small_cnn", "encoder_width": 2, "precision": precision, "epochs": 1}
    assert len(finished(trial_of(method, data, **settings)).assignments) == 16


@pytest.mark.parametrize(
    "method", [name for name, kind in METHODS.items() if not task_of(kind).trains_on_labels]
)
def test_labels_do_not_reach_a_method_that_does_not_classify(method):
    x, labels = blobs(64)
    with_labels, without = (finished(trial_of(method, on_cpu(x, y))) for y in (labels, None))
    assert_close(with_labels.method.state_dict(), without.method.state_dict(), atol=0, rtol=0)
    np.testing.assert_array_equal(with_labels.assignments, without.assignments)
