"""How many threads a trial gets, and how they wait."""

import os
import subprocess
import sys

import pytest
import torch

import consweep
from orchestration.threads import using_threads_that_pay
from training.learning.methods.concurl import ConCURL

from support import blobs, tiny_sweep
from trials import new_trial, on_cpu

SHOW = "import consweep, os; consweep.InputError; print(os.environ.get('OMP_WAIT_POLICY'))"


@pytest.mark.parametrize(
    ("given", "expected"),
    [({}, "PASSIVE"), ({"OMP_WAIT_POLICY": "ACTIVE"}, "ACTIVE"), ({"GOMP_SPINCOUNT": "9"}, "None")],
)
def test_threads_do_not_spin_unless_the_user_says(monkeypatch, given, expected):
    monkeypatch.delenv("OMP_WAIT_POLICY")
    shown = subprocess.check_output([sys.executable, "-c", SHOW], env=os.environ | given, text=True)
    assert shown.strip() == expected


@pytest.mark.parametrize(("hidden_dim", "threads"), [(64, 1), (2**17, 4)])
def test_only_a_large_network_gets_several(hidden_dim, threads):
    data = on_cpu(*blobs())
    with using_threads_that_pay(4, data.dataset, [new_trial(data, hidden_dim=hidden_dim).method]):
        assert torch.get_num_threads() == threads


@pytest.mark.parametrize(("given", "threads"), [(None, 1), ("3", 3)])
def test_a_users_own_number_is_kept(monkeypatch, given, threads):
    seen = set()
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    monkeypatch.setattr(ConCURL, "after_step", lambda *_: seen.add(torch.get_num_threads()))
    monkeypatch.setenv("OMP_NUM_THREADS", given or "")
    consweep.run(tiny_sweep(), data=blobs()[0], trials=1, address="none", progress=False)
    assert seen == {threads}
