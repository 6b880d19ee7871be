import os
import socket
import subprocess
import sys

import pytest
import torch
from timm.layers import BatchNormAct2d
from torch.testing import assert_close

from training.learning.distributed import synchronise_batch_norm

import two_workers
from trials import ALONE, FORMS


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    processes = [
        subprocess.Popen([sys.executable, two_workers.__file__, str(rank), folder], env=environment)
        for rank in (0, 1)
    ]
    try:
        assert [process.wait(timeout=600) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    return [torch.load(folder / f"{rank}.pt") for rank in (0, 1)]


@pytest.mark.parametrize("case", two_workers.CASES)
def test_two_workers_give_the_loss_and_gradients_of_one(workers, case):
    alone = two_workers.one_step_of_each_stage(ALONE, *two_workers.CASES[case])
    for worker in workers:
        assert_close(worker["steps"][case], alone, atol=1e-4, rtol=1e-4)


def test_101_samples_give_exactly_101_assignments(workers):
    assert workers[0]["assigned"] == dict.fromkeys(FORMS, 101)


def test_two_workers_may_train_while_their_leader_scores(workers):
    in_turn, overlapping = workers[0]["histories"]
    assert overlapping == in_turn
    assert "objective" in overlapping[0]


def test_the_workers_end_with_the_same_weights(workers):
    assert_close(workers[0]["weights"], workers[1]["weights"], atol=0, rtol=0)


def test_synchronising_batch_norm_keeps_the_activations_in_timms_layers():
    network = torch.nn.Sequential(BatchNormAct2d(2), torch.nn.BatchNorm2d(2)).eval()
    x = torch.randn(4, 2, 3, 3)
    before = network(x)
    synchronise_batch_norm(network)
    assert all(isinstance(layer, torch.nn.SyncBatchNorm) for layer in network)
    assert_close(network.eval()(x), before)
