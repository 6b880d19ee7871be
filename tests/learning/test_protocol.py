import numpy as np
import pytest
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close

from consweep import losses
from training.clustering.metrics import label_scores
from training.learning.losses.protocol import view_coefficients
from training.learning.losses.transport import transported_mass
from training.learning.methods.fusion import Fused, Fusion
from training.learning.methods.protocol import Encoded

from support import blobs, reference
from trials import finished, new_trial, on_cpu

REFERENCE = reference("protocol")


def double(values):
    return torch.tensor(values, dtype=torch.float64)


def assert_matches(found, expected, tolerance=1e-8):
    assert_close(found, double(expected), atol=tolerance, rtol=0)


@pytest.fixture
def encoded():
    batch = {name: double(values) for name, values in REFERENCE["batch"].items()}
    fused = Fused(
        batch["g_logits"].softmax(dim=1),
        batch["s"].transpose(0, 1),
        batch["view_weights"],
        normalize(batch["u_raw"], dim=1),
        batch["qu_logits"].softmax(dim=1),
    )
    per_view = (batch["z"], normalize(batch["h_raw"], dim=2), batch["q_logits"].softmax(dim=2))
    return Encoded(*(values.transpose(0, 1) for values in per_view), fused)


def test_the_transports_reference_cases():
    for case in REFERENCE["pot"]:
        cost = losses.transport_cost(double(REFERENCE["pot_probs"]), case["cost"])
        problem = (cost, case["mass"], case["epsilon"], case["kl_weight"])
        plan = losses.partial_transport(*problem, tolerance=1e-12).plan
        assert_matches(plan, case["plan"])
        assert plan.argmax(dim=1).tolist() == case["labels"]
        assert_matches(losses.self_label_loss(plan, cost), case["self_label_loss"])
        assert_matches(losses.partial_transport(*problem).plan, case["plan"], 1e-5)


def test_the_losses_reference_cases(encoded):
    fused, plan = encoded.fused, double(REFERENCE["batch"]["plan"])
    h, q = encoded.features[:, 0], encoded.probabilities[:, 0]
    for case in REFERENCE["losses"]:
        tau = case["tau"]
        found = {
            "feature": losses.feature_loss(h, fused.consensus, fused.structure, tau),
            "feature_rebalanced": losses.feature_loss(
                h, fused.consensus, fused.structure, tau, plan
            ),
            "class_alignment": losses.class_alignment_loss(q, fused.probabilities, tau),
            "class_rebalanced": losses.rebalanced_class_loss(q, plan, tau, case.get("w_pos", 0.8)),
        }
        assert_matches(found[case["name"]], case["value"])


def test_the_stages_reference_totals(encoded):
    errors = double(REFERENCE["batch"]["x"]) - double(REFERENCE["batch"]["x_hat"])
    reconstruction = errors.square().mean(dim=(1, 2)).sum()
    for case in REFERENCE["stage_totals"][1:]:
        own = {
            "cost": case.get("cost", "neg_log"),
            "w_self_label": case.get("self_label_weight", 1),
        }
        method = new_trial(method="protocol", **own).method.double()
        is_second = case["stage"] == 2
        terms = method.align(encoded) if is_second else method.rebalance(encoded, case["mass"])
        assert_matches(terms["loss"] + reconstruction, case["value"], 1e-8 if is_second else 1e-5)


def test_the_fusions_reference_case():
    case, fusion = REFERENCE["fusion"], Fusion(2, 2, 2, 3, 0.1, feed_forward_width=3).double()
    given = {key.replace("gain", "weight"): double(v) for key, v in case["parameters"].items()}
    layers = {
        "ln1": "first_norm",
        "ln2": "second_norm",
        "qkv": "queries_keys_values",
        "out": "attended",
        "ff1": "feed_forward.0",
        "ff2": "feed_forward.3",
        "view0": "per_view.0",
        "view1": "per_view.1",
        "u": "consensus",
        "qu": "cluster_head",
    }
    kinds = ("weight", "bias")
    state = {
        f"{ours}.{k}": given[f"{theirs}_{k}"] for theirs, ours in layers.items() for k in kinds
    }
    fusion.load_state_dict({**state, "view_logits": given["view_logits"]})
    fused = fusion.eval()(double(case["z"]).transpose(0, 1))
    fused = fused._replace(refined=fused.refined.transpose(0, 1))
    for found, name in zip(fused, ("g", "s", "view_weights", "u", "qu"), strict=True):
        assert_matches(found, case[name])


def test_the_reference_ramp_coefficients_and_metrics():
    ramp, metrics = REFERENCE["mass_ramp"], REFERENCE["metrics"]
    ends = (ramp["mass_start"], ramp["mass_end"])
    masses = [transported_mass(*ends, step / ramp["ramp_steps"]) for step in ramp["steps"]]
    assert_matches(double(masses), ramp["mass"])
    for case in REFERENCE["view_coefficients"]:
        assert_matches(view_coefficients(double(case["view_weights"])), case["coefficients"])
    scores = label_scores(np.array(metrics["clusters"]), np.array(metrics["labels"]))
    for name in ("acc", "nmi", "purity"):
        assert scores[name] == pytest.approx(metrics[name], abs=1e-8)


@pytest.mark.parametrize("epsilon", [0.1, 0.005])
@pytest.mark.parametrize("mass", [0.3, 1.0])
def test_the_plan_carries_its_mass_and_the_kl_weight_evens_it_out(mass, epsilon):
    logits = torch.randn(40, 4, generator=torch.Generator().manual_seed(0)) + torch.arange(4)
    cost = losses.transport_cost(logits.softmax(dim=1))
    free, even = (losses.partial_transport(cost, mass, epsilon, kl).plan for kl in (0.01, 100))
    for plan in (free, even):
        assert plan.sum() / 40 == pytest.approx(mass, abs=2e-3)
        assert plan.sum(dim=1).max() <= 1 + 1e-6
    assert even.sum(dim=0).std() < free.sum(dim=0).std() / 5


@pytest.mark.parametrize("view_widths", [(), (2, 4), (2, 2, 2)])
def test_it_runs_three_stages_on_any_number_of_views(view_widths):
    trial = finished(new_trial(on_cpu(*blobs(), view_widths), "protocol", epochs=16))
    stages = [row["stage"] for row in trial.history]
    assert stages == ["reconstruct"] * 8 + ["align"] * 4 + ["rebalance"] * 4
    assert len(trial.method.fusion.view_logits) == (len(view_widths) or 2)
    masses = [row["transported_mass"] for row in trial.history[-4:]]
    assert masses[0] < 0.5
    assert masses[-1] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("is_learned", [False, True])
def test_the_positive_weight_moves_only_if_it_is_learned(is_learned):
    trial = finished(new_trial(method="protocol", learn_positive_weight=is_learned, epochs=8))
    assert (abs(trial.history[-1]["positive_weight"] - 0.8) > 1e-4) == is_learned


@pytest.mark.parametrize("readout", ["kmeans", "heads"])
def test_rows_that_are_sorted_by_class_give_nothing_away(readout):
    noise = np.random.default_rng(0).normal(size=(300, 6)).astype(np.float32)
    data = on_cpu(noise, np.arange(300) // 100, (2, 4))
    trial = finished(new_trial(data, "protocol", readout=readout))
    assert trial.history[-1]["nmi"] < 0.05

    samples, order = torch.tensor(noise), torch.randperm(300)
    in_order, shuffled = trial.method.embed(samples), trial.method.embed(samples[order])
    assert_close({name: values[order] for name, values in in_order.items()}, shuffled)
