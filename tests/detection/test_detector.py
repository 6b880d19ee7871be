"""The detector's loss, its scores and its training."""

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close

from consweep import InputError
from search_spaces.loading import load_sweep
from training.detection.annotations import Role
from training.detection.box_loss import box_loss
from training.detection.method import flipped
from training.detection.metrics import precision_by_class
from training.detection.settings import BoxLoss, DetectorSettings
from training.learning.batches import Batch
from training.learning.device_data import DeviceData
from training.learning.methods.base import Moment
from training.trials.recipe import Recipe
from training.trials.trial import Trial

import pretrained_models
from annotated import detection_sweep, save_voc, scenes
from trials import ALONE, finished, loaded, saved_state

EMPTY = [-1] * 6


def new_trial(**settings):
    sweep = load_sweep(detection_sweep("voc", settings=settings))
    (item,) = loaded(sweep)
    recipe = Recipe("detector", sweep.spaces["detector"].settings({}), item.clusters, "ap50", 0)
    return Trial(recipe, DeviceData(item.train.dataset, torch.device("cpu")), ALONE)


@pytest.fixture(autouse=True)
def _data():
    save_voc("voc", train=scenes(8), val=scenes(3, seed=1))


def test_only_anchors_have_a_term_and_the_background_is_among_their_negatives():
    z = torch.randn(7, 4, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    labels, anchors = torch.tensor([1, 1, 1, 2, 2, 0, 0]), [0, 1, 3]
    is_anchor = torch.isin(torch.arange(7), torch.tensor(anchors))
    logits = (normalize(z, dim=1) @ normalize(z, dim=1).T - 1) / 0.7
    facility, supcon = [], []
    for row in anchors:
        is_other = torch.arange(7) != row
        facility.append(logits[row, labels != labels[row]].logsumexp(0))
        alike = logits[row, is_other & (labels == labels[row])].mean()
        supcon.append(logits[row, is_other].logsumexp(0) - alike)
    for name, terms in {"fl_anchor": facility, "supcon": supcon}.items():
        found = box_loss(DetectorSettings(loss=name, temperature=0.7), z, labels, is_anchor)
        assert_close(found, 10 * torch.stack(terms).mean())


def test_average_precision_matches_a_case_that_is_worked_out_by_hand():
    first, second, elsewhere = [0, 0, 10, 10], [20, 20, 30, 30], [50, 50, 60, 60]
    targets = np.array([[[*first, 0, 0], [*second, 0, 0]], [[*first, 1, 0], EMPTY]], np.float32)
    # Class 0: right, wrong, right. Class 1: an IoU of 0.62. Class 2 has no object.
    own = [[*first, 0, 0.9], [*elsewhere, 0, 0.8], [*second, 0, 0.7]]
    found = np.array([own, [[0, 0, 10, 6.2, 1, 0.9], [*first, 2, 0.9], EMPTY]], np.float32)
    scores = precision_by_class(found, targets, 3)
    of_first = (51 + 50 * 2 / 3) / 101  # The precision at 101 recalls.
    np.testing.assert_allclose(scores["ap50"], [of_first, 1, np.nan])
    np.testing.assert_allclose(scores["ap75"], [of_first, 0, np.nan])
    np.testing.assert_allclose(scores["ap"], [of_first, 0.3, np.nan])


@pytest.mark.parametrize("role", [Role.DIFFICULT, Role.CROWD])
def test_a_difficult_object_or_a_crowd_counts_neither_if_found_nor_if_missed(role):
    targets = np.array([[[0, 0, 10, 10, 0, 0], [20, 20, 30, 30, 0, role]]], np.float32)
    for other in ([20, 20, 30, 30, 0, 0.9], EMPTY):
        found = np.array([[other, [0, 0, 10, 10, 0, 0.5]]], np.float32)
        assert precision_by_class(found, targets, 1)["ap"] == pytest.approx(1)


def test_a_difficult_object_excuses_any_number_of_boxes_on_it_but_not_a_small_one_inside():
    targets = np.array([[[0, 0, 10, 10, 0, 0], [20, 20, 40, 40, 0, Role.DIFFICULT]]], np.float32)
    for second, expected in (([20, 20, 40, 39, 0, 0.8], 1), ([22, 22, 26, 26, 0, 0.8], 0.5)):
        found = np.array([[[20, 20, 40, 40, 0, 0.9], second, [0, 0, 10, 10, 0, 0.5]]], np.float32)
        assert precision_by_class(found, targets, 1)["ap50"] == pytest.approx(expected)


def test_finding_nothing_scores_zero():
    targets = np.array([[[0, 0, 10, 10, 0, 0]]], np.float32)
    assert precision_by_class(np.array([[EMPTY]], np.float32), targets, 1)["ap50"] == 0


def test_a_flipped_box_still_covers_its_object():
    images, targets = torch.zeros(2, 1, 8, 16), torch.tensor([[[1.0, 2, 4, 6, 0, 0]]] * 2)
    images[..., 2:6, 1:4] = 1
    images, targets = flipped(images, targets, torch.tensor([True, False]))
    assert targets[:, 0, 0].tolist() == [12, 1]
    for image, (left, top, right, bottom, *_) in zip(images, targets[:, 0].long(), strict=True):
        assert image[:, top:bottom, left:right].sum() == 12


@pytest.mark.parametrize("loss", BoxLoss.__args__)
def test_every_trained_parameter_gets_a_gradient_even_from_images_with_no_box(loss):
    trial = new_trial(loss=loss)
    batch = trial.batches_for(trial.method.stages()[0]).batch(0)
    for targets in (batch.labels, torch.full_like(batch.labels, -1)):
        terms = trial.backward(Batch(batch.views, batch.share, targets), Moment("train", 0))
        gradients = [p.grad for p in trial.method.parameters() if p.requires_grad]
        assert all(value.isfinite().all() for value in (*terms.values(), *gradients))


def test_scores_loss_reaches_the_box_head_and_a_seed_starts_alike_without_it():
    heads = []
    for loss in ("none", "fl_anchor"):
        trial = new_trial(loss=loss)
        torch.manual_seed(0)
        batch = trial.batches_for(trial.method.stages()[0]).batch(0)
        trial.backward(batch, Moment("train", 0))
        heads.append(trial.method.network.rcnn.roi_heads.box_head.fc7.weight)
    assert torch.equal(*heads)
    assert not torch.allclose(heads[0].grad, heads[1].grad)


def test_it_restores_exactly_from_every_epoch():
    unbroken = finished(new_trial(photo_steps="flip+colour"))
    trial = new_trial(photo_steps="flip+colour")
    while not trial.finished:
        trial.advance(seconds=0)
        state, trial = saved_state(trial), new_trial(photo_steps="flip+colour")
        trial.load_state_dict(state)
    assert trial.history == unbroken.history
    assert_close(trial.method.state_dict(), unbroken.method.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("encoder", "precision"), [("resnet18", "float32"), ("small_cnn", "bfloat16")]
)
def test_it_takes_other_backbones_and_mixed_precision(encoder, precision):
    trial = finished(new_trial(encoder=encoder, precision=precision, epochs=1))
    assert 0 <= trial.history[-1]["ap50"] <= 1


@pytest.mark.skipif(not pretrained_models.is_here(pretrained_models.RESNET), reason="no weights")
@pytest.mark.parametrize("finetune", [True, False])
def test_a_pretrained_backbone_keeps_its_stem_and_its_statistics(finetune):
    trial = new_trial(encoder=pretrained_models.RESNET, finetune=finetune, epochs=1)
    before = {name: t.clone() for name, t in trial.method.network.encoder.state_dict().items()}
    after = finished(trial).method.network.encoder.state_dict()
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    stages = {name.split(".")[3] for name in changed}
    assert stages == ({"layer2", "layer3", "layer4"} if finetune else set())
    assert not any("running" in name for name in changed)


@pytest.mark.skipif(not pretrained_models.is_here(pretrained_models.DINO), reason="no weights")
def test_a_transformer_is_refused_before_any_trial():
    with pytest.raises(InputError, match="needs a convolutional network"):
        loaded(load_sweep(detection_sweep("voc", settings={"encoder": pretrained_models.DINO})))
