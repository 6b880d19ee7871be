import os
import socket
import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

import two_workers
from trials import ALONE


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


@pytest.mark.parametrize("case", range(len(two_workers.CASES)))
def test_two_workers_give_the_loss_and_gradients_of_one(workers, case):
    alone = two_workers.one_step(ALONE, *two_workers.CASES[case])
    for worker in workers:
        assert_close(worker["steps"][case], alone, atol=1e-4, rtol=1e-4)


def test_101_samples_give_exactly_101_assignments(workers):
    assert len(workers[0]["assignments"]) == 101


def test_the_workers_end_with_the_same_weights(workers):
    assert_close(workers[0]["weights"], workers[1]["weights"], atol=0, rtol=0)
