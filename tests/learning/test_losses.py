import numpy as np
import pytest
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close

from training.clustering.metrics import label_scores
from training.learning.losses.byol import byol_loss, follow, target_momentum
from training.learning.losses.clustering import prototype_scores, sinkhorn, swapped_prediction_loss
from training.learning.losses.transforms import RandomTransforms

import slow_concurl
from support import reference


def cluster_and_consensus(z, prototypes, matrices, *, attached=False):
    scores = prototype_scores(z, prototypes)
    codes = sinkhorn(scores)
    moved = RandomTransforms(matrices)(z, prototypes if attached else prototypes.detach())
    return swapped_prediction_loss(scores, codes), swapped_prediction_loss(moved, codes)


def random(*shape, seed=0):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("transform", ["projection", "diagonal"])
def test_clustering_losses_and_gradients_match_the_slow_reference(transform, seed):
    z = random(2, 9, 5, seed=seed).requires_grad_()
    prototypes = normalize(random(4, 5, seed=seed + 10), dim=1).requires_grad_()
    matrices = random(3, 2, 5, seed=seed + 20) if transform == "projection" else random(3, 5)
    dense = matrices if transform == "projection" else torch.diag_embed(matrices)

    fast = cluster_and_consensus(z, prototypes, matrices)
    slow = slow_concurl.cluster_and_consensus(z, prototypes, dense)

    assert_close(fast, slow)
    assert_close(*(torch.autograd.grad(sum(terms), [z, prototypes]) for terms in (fast, slow)))


def test_byol_matches_the_slow_reference_and_leaves_the_targets_alone():
    predictions, targets = (random(2, 7, 4, seed=seed).requires_grad_() for seed in (0, 1))
    fast, slow = byol_loss(predictions, targets), slow_concurl.byol(predictions, targets)
    assert_close(fast, slow)
    fast.backward()
    assert_close(predictions.grad, torch.autograd.grad(slow, predictions)[0])
    assert targets.grad is None


def test_sinkhorn_stays_in_float32_under_autocast_and_survives_a_tiny_epsilon():
    scores = random(32, 4).tanh().bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        codes = sinkhorn(scores, epsilon=0.002)
    assert codes.dtype == torch.float32
    assert_close(codes.sum(dim=1), torch.ones(32))


@pytest.mark.parametrize("z", [torch.zeros(2, 4, 5), torch.ones(2, 4, 5), torch.ones(2, 1, 5)])
@pytest.mark.parametrize("shape", [(3, 5), (3, 2, 5)])
def test_degenerate_batches_give_finite_losses_and_gradients(z, shape):
    z = z.clone().requires_grad_()
    prototypes = normalize(random(3, 5).float(), dim=1)
    total = sum(cluster_and_consensus(z, prototypes, random(*shape).float()))
    total.backward()
    assert total.isfinite()
    assert z.grad.isfinite().all()


def test_the_target_follows_ever_more_slowly():
    assert [target_momentum(0.9, t) for t in (0, 0.5, 1)] == pytest.approx([0.9, 0.95, 1])
    target, online = torch.nn.BatchNorm1d(1), torch.nn.BatchNorm1d(1)
    online.weight.data.fill_(11)
    online.running_mean.fill_(5)
    follow(target, online, 0.9)
    assert target.weight.item() == pytest.approx(2)
    assert target.running_mean.item() == 0


@pytest.mark.parametrize("precision", ["float64", "float32"])
class TestStoredReference:
    @pytest.fixture(autouse=True)
    def _load(self, precision):
        stored = reference("concurl")
        self.dtype = getattr(torch, precision)
        self.tolerance = stored["tolerance"][f"{precision}_abs"]
        self.inputs, self.cases = stored["inputs"], stored["cases"]
        self.z = self.tensor(self.inputs["z"]).requires_grad_()
        self.prototypes = normalize(self.tensor(self.inputs["prototypes_raw"])).requires_grad_()

    def tensor(self, values):
        return torch.tensor(values, dtype=self.dtype)

    def check(self, found, expected):
        assert_close(found, self.tensor(expected), atol=self.tolerance, rtol=0)

    def test_codes(self):
        scores = prototype_scores(self.z, self.prototypes)
        self.check(scores[0], self.cases["codes"]["scores_view1"])
        self.check(sinkhorn(scores), self.cases["codes"]["q"])
        small = self.cases["small_epsilon"]
        self.check(sinkhorn(scores[0], small["epsilon"]), small["q"])

    def test_byol(self):
        predictions = self.tensor(self.inputs["byol_pred"]).requires_grad_()
        loss = byol_loss(predictions, self.tensor(self.inputs["byol_target"]))
        self.check(loss, self.cases["byol"]["L1"])
        self.check(torch.autograd.grad(loss, predictions)[0], self.cases["byol"]["grad_pred"])

    @pytest.mark.parametrize("case", ["projection", "diagonal", "projection_prototypes_attached"])
    def test_clustering(self, case):
        matrices = self.tensor(self.inputs["diagonals" if case == "diagonal" else "projections"])
        attached = case.endswith("attached")
        l2, l3 = cluster_and_consensus(self.z, self.prototypes, matrices, attached=attached)
        (l2 + l3).backward()
        found = {"L2": l2, "L3": l3, "grad_z": self.z.grad, "grad_prototypes": self.prototypes.grad}
        for name in self.cases[case].keys() - {"origin"}:
            self.check(found[name], self.cases[case][name])

    def test_read_outs(self):
        case = self.cases["inference"]
        scores = self.tensor(case["scores"])
        self.check(sinkhorn(scores), case["q"])
        assert sinkhorn(scores).argmax(dim=1).tolist() == case["labels_from_codes"]
        self.check(sinkhorn(scores[:1]).flatten(), np.ravel(case["q_first_row_alone"]))

    def test_metrics(self):
        case = self.cases["metrics"]
        found = label_scores(np.array(case["y_pred"]), np.array(case["y_true"]))
        expected = [case["acc"], case["nmi_arithmetic"], case["ari"]]
        assert [found["acc"], found["nmi"], found["ari"]] == pytest.approx(expected)
