"""A trial in a pack follows the same trial alone."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from training.learning.batches import ResidentBatches
from training.learning.fusing.numbers import CannotFuse
from training.learning.methods.concurl import ConCURL
from training.selection.observation import Diverged
from training.trials.pack import train_together

from support import blobs
from trials import finished, new_trial, noise_images, on_cpu, saved_state

CONCURL = [
    {"num_transforms": 3, "projection_dim": 8, "w_cluster": 0.5, "temperature": 0.2},
    {"num_transforms": 7, "projection_dim": 4, "w_consensus": 2.0, "neighbours": 3},
    {"num_transforms": 1, "projection_dim": 2, "epsilon": 0.1, "target_momentum": 0.9},
]
ACT = [{"lambda": 0.01}, {"lambda": 0.1, "w_align": 0.5}, {"lambda": 0.03, "weight_decay": 0.1}]
SCORE = [{"temperature": 0.7, "lambda": 0.5}, {"temperature": 0.2, "lambda": 1.0}]
SCORE += [{"temperature": 0.4, "lambda": 2.0, "w_representation": 0.3, "logit_adjustment": 1.0}]
CASES = {
    "concurl": ("concurl", {}, CONCURL),
    "concurl-diagonal": ("concurl", {"transform": "diagonal"}, CONCURL),
    "concurl-partial": ("concurl", {"transport": "partial"}, CONCURL),
    "concurl-cnn": ("concurl", {"encoder": "small_cnn", "encoder_width": 4}, CONCURL),
    "act": ("act", {}, ACT),
    "act-prev_step": ("act", {"variant": "paper"}, ACT),
    "act-cnn": ("act", {"encoder": "small_cnn", "encoder_width": 4}, ACT),
    "score-cnn": ("score", {"encoder": "small_cnn", "encoder_width": 4}, SCORE),
    **{
        f"score-{loss}": ("score", {"loss": loss, "classifier_epochs": 1}, SCORE)
        for loss in ("fl_anchor", "fl_cf", "gc_sf_anchor", "logdet_cf", "supcon", "focal")
    },
    **{
        name: (name, {}, [{}] * 3) for name in ("barlow_twins", "haochen", "simclr", "byol", "swav")
    },
}


def trials_of(case, **changes):
    """With SGD, since Adam turns the rounding of a gradient near 0 into a whole step."""
    method, shared, own = CASES[case]
    x, labels = blobs(64)
    data = on_cpu(noise_images(64, 3, 8, 8) if "encoder" in shared else x, labels)
    usual = {"optimiser": "sgd", "epochs": 3, "eval_every": 2, **shared, **changes}
    return [
        new_trial(data, method, seed=seed, learning_rate=0.002 * (seed + 1), **usual, **settings)
        for seed, settings in enumerate(own)
    ]


def finished_together(trials):
    while not trials[0].finished:
        train_together(trials, np.inf)
        for trial in trials:
            trial.advance(0)
    return trials


def assert_follows(fused, alone):
    own, other = fused.method.state_dict(), alone.method.state_dict()
    torch.testing.assert_close(own, other, rtol=1e-3, atol=1e-4)
    for row, expected in zip(fused.history, alone.history, strict=True):
        assert row.keys() == expected.keys()
        losses = {name: value for name, value in expected.items() if name.startswith("loss")}
        assert {name: row[name] for name in losses} == pytest.approx(losses, rel=1e-3, abs=1e-5)


@pytest.mark.parametrize("case", [case for case in CASES if "cnn" not in case])
def test_a_fused_trial_follows_the_same_trial_alone(case):
    for fused, alone in zip(finished_together(trials_of(case)), trials_of(case), strict=True):
        assert_follows(fused, finished(alone))


@pytest.mark.parametrize("case", [case for case in CASES if "cnn" in case])
def test_a_cnn_follows_it_in_double_precision(monkeypatch, case):
    """In float32, rounding tips a few of its many ReLUs the other way."""
    usual = ResidentBatches.batch

    def in_double(source, step):
        batch = usual(source, step)
        return replace(batch, views=[view.double() for view in batch.views])

    monkeypatch.setattr(ResidentBatches, "batch", in_double)
    pack, apart = (trials_of(case, epochs=9, eval_every=9) for _ in range(2))
    for trial in pack + apart:
        trial.method.double()
    for _ in range(5):
        train_together(pack, 0)
        for trial in pack + apart:
            trial.advance(0)
    for fused, alone in zip(pack, apart, strict=True):
        own, other = fused.method.state_dict(), alone.method.state_dict()
        torch.testing.assert_close(own, other, rtol=1e-5, atol=1e-6)


def test_adam_and_mixed_precision_follow_it_too():
    def trials():
        return [new_trial(seed=n, precision="bfloat16", **own) for n, own in enumerate(CONCURL)]

    for fused, alone in zip(finished_together(trials()), map(finished, trials()), strict=True):
        losses = ([row["loss"] for row in trial.history] for trial in (fused, alone))
        assert next(losses) == pytest.approx(next(losses), rel=0.03)


def test_a_checkpoint_holds_one_trial_and_goes_on_alone():
    pack, (_, resumed, _), (_, alone, _) = (trials_of("concurl") for _ in range(3))
    train_together(pack, 0)
    state = saved_state(pack[1])
    for tensor in state["method"].values():
        assert tensor.untyped_storage().nbytes() == tensor.nbytes
    resumed.load_state_dict(state)
    assert_follows(finished(resumed), finished(alone))


def test_a_trial_that_diverges_does_not_harm_the_others():
    first, second, third = trials_of("concurl")
    with torch.no_grad():
        next(second.method.parameters()).fill_(torch.nan)
    train_together([first, second, third], np.inf)
    with pytest.raises(Diverged, match="epoch 1"):
        second.advance(0)
    first.advance(0), third.advance(0)
    for fused, alone in zip(
        finished_together([first, third]), trials_of("concurl")[::2], strict=True
    ):
        assert_follows(fused, finished(alone))


def counts_its_steps(method, batch, moment):
    method.steps = getattr(method, "steps", 0) + 1


def replaces_a_buffer(method, batch, moment):
    method.transforms.matrices = method.transforms.matrices * 2


@pytest.mark.parametrize("after_step", [counts_its_steps, replaces_a_buffer])
def test_state_that_the_pass_would_miss_is_refused(monkeypatch, after_step):
    monkeypatch.setattr(ConCURL, "after_step", after_step)
    with pytest.raises(CannotFuse, match="a step sets"):
        train_together(trials_of("concurl"), np.inf)


def test_no_trial_is_given_the_first_ones_value():
    with pytest.raises(AttributeError, match="sinkhorn_iterations"):
        train_together([new_trial(sinkhorn_iterations=count) for count in (2, 3)], np.inf)
    with pytest.raises(CannotFuse, match="different layers"):
        train_together([new_trial(w_byol=weight) for weight in (0.0, 1.0)], np.inf)
    with pytest.raises(CannotFuse, match="shape of"):
        train_together([new_trial(hidden_dim=width) for width in (8, 16)], np.inf)
