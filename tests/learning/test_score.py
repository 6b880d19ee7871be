import runpy

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close

from consweep.losses import focal_loss, score_loss
from training.clustering.consensus import average, helpful_members
from training.core.dataset import UNLABELLED
from training.learning.losses.labelled_pairs import LabelledPairs
from training.learning.losses.score import LOSSES

from support import ROOT, blobs, reference
from trials import finished, new_trial, on_cpu, saved_state

REFERENCE = reference("score")
OVERLAP = runpy.run_path(ROOT / "examples/cluster_overlap.py")
Z = torch.randn(9, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
LABELS = torch.tensor([0, 0, 0, 0, 1, 1, 1, 2, 2])


def double(values):
    return torch.tensor(values, dtype=torch.float64)


def reference_batch(case):
    batch = REFERENCE["batches"][case["batch"]]
    return normalize(double(batch["raw"]), dim=1), torch.tensor(batch["labels"])


def test_the_losses_reference_cases():
    assert {case["name"] for case in REFERENCE["losses"]} == set(LOSSES)
    for case in REFERENCE["losses"]:
        found = score_loss(
            case["name"],
            *reference_batch(case),
            temperature=case.get("tau", 0),
            weight=case.get("lam"),
            kernel=case.get("kernel", "cosine"),
            summed=True,
        )
        assert found.item() == pytest.approx(case["value"], abs=1e-8), case


def test_the_reference_kernels_and_classification_losses():
    for case in REFERENCE["kernels"]:
        similarities = LabelledPairs(*reference_batch(case), 1, 1, case["kernel"]).similarities
        assert similarities[0].tolist() == pytest.approx(case["first_row"], abs=1e-8)
    case = REFERENCE["classification"]
    for gamma, name in ((0, "cross_entropy"), (case["focal_gamma"], "focal")):
        found = focal_loss(double(case["logits"]), torch.tensor(case["labels"]), gamma)
        assert found.item() == pytest.approx(case[name], abs=1e-8)


def test_the_overlap_example_matches_its_reference():
    expected = REFERENCE["overlap"]
    for position, degrees in enumerate(expected["separation_degrees"]):
        for name, value in OVERLAP["losses_at"](degrees).items():
            assert value == pytest.approx(expected[name][position], abs=1e-8)


def test_the_overlap_example_shows_which_losses_see_separation(capsys):
    runpy.run_path(ROOT / "examples/cluster_overlap.py", run_name="__main__")
    _, *rising, logdet_cf, logdet_sf = np.loadtxt(capsys.readouterr().out.splitlines()[1:]).T
    assert (np.diff(rising) > 0).all()
    assert logdet_cf[-1] > logdet_cf[0]
    assert len(set(logdet_sf)) == 1


def test_the_set_forms_match_their_definitions():
    similarities = normalize(Z, dim=1) @ normalize(Z, dim=1).T
    classes = [label == LABELS for label in range(3)]

    def logdet(matrix):
        return (matrix + 0.5 * torch.eye(len(matrix))).logdet()

    cross = sum(similarities[inside][:, ~inside].sum() for inside in classes)
    within = sum(similarities[inside][:, inside].sum() for inside in classes)
    volumes = sum(logdet(similarities[inside][:, inside]) for inside in classes)
    expected = {
        "fl_cf": sum(similarities[~inside][:, inside].amax(dim=1).sum() for inside in classes),
        "gc_cf": 0.5 * cross,
        "gc_sf": cross - 0.5 * within,
        "logdet_sf": volumes,
        "logdet_cf": volumes - logdet(similarities),
    }
    found = {n: score_loss(n, Z, LABELS, temperature=0, weight=0.5, summed=True) for n in expected}
    assert_close(found, expected)


@pytest.mark.parametrize("name", LOSSES)
def test_each_loss_has_true_gradients_and_prefers_tight_separate_classes(name):
    assert torch.autograd.gradcheck(
        lambda z: score_loss(name, z, LABELS), Z.clone().requires_grad_()
    )
    tidy = torch.eye(4, dtype=torch.float64)[LABELS] - 0.25 + 0.05 * Z
    assert score_loss(name, tidy, LABELS) < score_loss(name, Z, LABELS)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("kernel", ["cosine", "rbf", "euclidean"])
def test_singletons_one_class_and_equal_rows_stay_finite(name, kernel):
    for labels in ([0, 0, 0, 1], [0, 1, 2, 3], [0, 0, 0, 0]):
        for rows in (Z[:4].float(), torch.ones(4, 4)):
            rows = rows.clone().requires_grad_()
            loss = score_loss(name, rows, torch.tensor(labels), kernel=kernel)
            assert loss.isfinite()
            assert torch.autograd.grad(loss, rows)[0].isfinite().all()


def test_the_second_stage_trains_the_classifier_alone():
    trial = new_trial(method="score", classifier_epochs=2)
    while len(trial.history) < 4:
        trial.advance()
    before, after = saved_state(trial)["method"], finished(trial).method.state_dict()
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"classifier.weight", "classifier.bias"}


def test_the_classifier_does_not_steer_the_first_stage():
    trials = [new_trial(method="score", weight_decay=0.0) for _ in range(2)]
    torch.nn.init.normal_(trials[0].method.classifier.weight)
    assert_close(*(finished(trial).method.encoder.state_dict() for trial in trials))


def test_rows_without_a_label_are_not_trained_on_but_get_an_answer():
    x, labels = blobs()
    partial = np.where(np.arange(len(x)) < 30, labels, UNLABELLED)
    trial = finished(new_trial(on_cpu(x, partial), "score", epochs=20))
    assert (trial.assignments == labels).mean() > 0.9


def test_members_that_hurt_on_validation_data_are_left_out_of_the_average():
    labels = np.array([0, 0, 1, 1])
    good = np.array([[0.9, 0.1], [0.9, 0.1], [0.1, 0.9], [0.6, 0.4]])
    harmful = np.array([[0.0, 1.0], [0.0, 1.0], [0.1, 0.9], [0.6, 0.4]])
    helpful = np.array([[0.4, 0.6], [0.9, 0.1], [0.1, 0.9], [0.1, 0.9]])
    assert helpful_members([good, harmful, helpful], labels) == [0, 2]
    assert average([good, helpful]).assignments.tolist() == labels.tolist()


def test_the_joint_form_has_one_stage_in_which_both_losses_reach_the_encoder():
    def trained(**settings):
        trial = finished(new_trial(method="score", joint=True, **settings))
        assert {row["stage"] for row in trial.history} == {"train"}
        return trial

    light, heavy = trained(w_representation=0.5), trained(w_representation=2.0)
    row = heavy.history[-1]
    assert row["loss"] == pytest.approx(row["loss_classifier"] + 2 * row["loss_representation"])
    assert not torch.equal(*(next(t.method.encoder.parameters()) for t in (light, heavy)))


@pytest.mark.parametrize("loss", ["cross_entropy", "fl_anchor"])
def test_logit_adjustment_gives_a_rare_class_its_share_of_an_overlap(loss):
    labels = (np.arange(600) % 20 == 0).astype(int)
    x = np.random.default_rng(0).normal(size=(600, 2)).astype(np.float32) + 1.0 * labels[:, None]
    recalls = []
    for strength in (0.0, 1.0):
        settings = {"loss": loss, "logit_adjustment": strength, "augmentation": "none"}
        trial = finished(new_trial(on_cpu(x.astype(np.float32), labels), "score", **settings))
        recalls.append(trial.assignments[labels == 1].mean())
    assert recalls[0] < 0.3 < 0.55 < recalls[1]


def test_the_head_has_batch_norm_unless_it_is_the_papers():
    def has_batch_norm(**settings):
        head = new_trial(method="score", **settings).method.projection
        return any(isinstance(layer, torch.nn.BatchNorm1d) for layer in head)

    assert has_batch_norm()
    assert not has_batch_norm(projection="plain")
