"""One whole run of the command with two workers, watched from outside."""

import contextlib
import ipaddress
import re
from pathlib import Path

import grpc
import numpy as np
import pandas as pd
import psutil
import pytest
from ray.core.generated import gcs_service_pb2, gcs_service_pb2_grpc

from search_spaces.documents import to_yaml

from processes import Driver, wait_for
from support import blobs, tiny_sweep

# Loaded by every Python process of the run. It notes each attempt to leave, and stops it.
TRIPWIRE = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in (None, "", "localhost", "127.0.0.1", "::1"):
        with open(os.environ["TRIPPED"], "a") as log:
            print(event, host, sys.argv[0], file=log)
        raise OSError("blocked by the test")

sys.addaudithook(watch)
open(os.environ["TRIPPED"] + ".armed", "a").write("x")
"""


class Watched:
    def __init__(self, folder):
        self.folder = folder
        self.addresses = set()
        self.workers = set()

    def look(self, driver):
        for process in driver.survivors():
            with contextlib.suppress(psutil.NoSuchProcess):
                for socket in process.net_connections():
                    self.addresses |= {end.ip for end in (socket.laddr, socket.raddr) if end}
        self.workers |= {worker.pid for worker in driver.titled("RayTrainWorker")}

    def ask_without_a_token(self, driver):
        (server,) = driver.titled("gcs/gcs_server")
        port = next(s.laddr.port for s in server.net_connections() if s.status == "LISTEN")
        with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
            ask = gcs_service_pb2_grpc.NodeInfoGcsServiceStub(channel).GetAllNodeInfo
            self.answer = ask.future(gcs_service_pb2.GetAllNodeInfoRequest(), timeout=60).code()


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    for name in ("home", "hooks"):
        (folder / name).mkdir()
    (folder / "hooks/sitecustomize.py").write_text(TRIPWIRE)
    for name in ("training", "results", "orchestration", "search_spaces"):
        (folder / f"{name}.py").write_text("raise RuntimeError('the user\\'s own file')")
    np.save(folder / "x.npy", blobs(101)[0])
    (folder / "sweep.yaml").write_text(to_yaml(tiny_sweep("x.npy", pruning=False)))
    environment = {
        "HOME": str(folder / "home"),
        "PYTHONPATH": str(folder / "hooks"),
        "TRIPPED": str(folder / "tripped"),
    }
    watched = Watched(folder)
    with Driver(
        "run", "sweep.yaml", "--workers", 2, folder=folder, environment=environment
    ) as driver:
        driver.until(lambda: "Trials run" in driver.output, "Ray was up")
        watched.ask_without_a_token(driver)
        driver.succeed(meanwhile=lambda: watched.look(driver))
        wait_for(lambda: not driver.survivors(), "the end of Ray's processes")
        watched.output = driver.output
    return watched


def test_it_connects_to_nothing_off_the_machine(watched):
    # The command, the coordinator, the trial and both workers each load the tripwire.
    assert len((watched.folder / "tripped.armed").read_text()) >= 5
    assert not (watched.folder / "tripped").exists(), (watched.folder / "tripped").read_text()


def test_it_listens_on_loopback_only(watched):
    addresses = [ipaddress.ip_address(text.removeprefix("::ffff:")) for text in watched.addresses]
    assert addresses
    assert [address for address in addresses if not address.is_loopback] == []


def test_it_answers_nobody_without_the_token(watched):
    assert watched.answer == grpc.StatusCode.UNAUTHENTICATED


def test_it_leaves_nothing_in_the_home_folder(watched):
    assert [file for file in (watched.folder / "home").rglob("*") if file.is_file()] == []


def test_three_trials_share_two_warm_workers_and_101_samples_give_101_predictions(watched):
    (out,) = (watched.folder / "runs").iterdir()
    assert pd.read_parquet(out / "trials")["state"].tolist() == ["complete"] * 3
    assert len(watched.workers) == 2
    assert pd.read_parquet(Path(out, "predictions"))["row"].tolist() == list(range(101))


def test_it_prints_the_answer_and_none_of_rays_logs(watched):
    for part in ("101 samples", "Best trials", "ensemble of", "k-means", "runs/sweep-"):
        assert part in watched.output
    assert not re.findall(r"INFO|WARNING|\w+Warning|pid=|Traceback|╭", watched.output)
