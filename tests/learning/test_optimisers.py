"""The optimisers are torch's own, less the import of its compiler."""

import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

from training.learning import eager_optimisers

from support import ROOT

OPTIONS = {"Adam": {"fused": True}, "SGD": {"momentum": 0.9, "fused": True}, "LBFGS": {}}


def weights_after_a_restart(before, after, options):
    torch.manual_seed(0)
    network, x = torch.nn.Linear(4, 2), torch.randn(16, 4)

    def loss():
        optimiser.zero_grad()
        total = network(x).sin().square().mean()
        total.backward()
        return total.detach()

    optimiser = before(network.parameters(), lr=0.05, **options)
    optimiser.step(loss)
    state, optimiser = optimiser.state_dict(), after(network.parameters(), lr=0.05, **options)
    optimiser.load_state_dict(state)
    optimiser.step(loss)
    return network.weight


@pytest.mark.parametrize("name", OPTIONS)
def test_it_goes_on_from_the_state_of_torchs_own_as_that_would(name):
    own, ours = getattr(torch.optim, name), getattr(eager_optimisers, name)
    expected = weights_after_a_restart(own, own, OPTIONS[name])
    assert_close(weights_after_a_restart(own, ours, OPTIONS[name]), expected, rtol=0, atol=0)


def test_a_whole_sweep_does_not_import_the_compiler():
    program = f"""
import sys
sys.path.append({str(ROOT / "tests")!r})
from support import blobs, run_here, tiny_sweep
run_here(tiny_sweep(), data=blobs()[0], out="out")
assert "torch._dynamo" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
