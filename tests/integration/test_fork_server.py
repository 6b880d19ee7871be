"""A private Ray whose workers are forks. A fork must be all that a worker of Ray's own would be."""

import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import grpc
import numpy as np
import psutil
import pytest
import ray

from orchestration.cluster import ray_internals
from orchestration.cluster.fork_server import CAN_FORK, asking_command, fork_server
from orchestration.cluster.session import ray_session
from search_spaces.documents import to_yaml

from processes import wait_for
from support import blobs, tiny_sweep

pytestmark = pytest.mark.skipif(not CAN_FORK, reason="Workers are forked only on Linux.")
SERVER = "consweep fork server"


@pytest.fixture(scope="module")
def _private_ray():
    # A notebook often has a Path there, which Python passes over.
    with patch.object(sys, "path", [*sys.path, Path("..")]), fork_server(), ray_session("local"):
        yield
    assert asking_command() == []


def new_worker(**options):
    @ray.remote(num_cpus=0)
    class Worker:
        def facts(self):
            return {
                "pid": os.getpid(),
                "parent": " ".join(psutil.Process().parent().cmdline()).strip(),
                "has_torch": "torch" in sys.modules,
                "variables": dict(os.environ),
                "draw": np.random.random(),  # noqa: NPY002
                "oom_score": int(Path("/proc/self/oom_score_adj").read_text()),
                "path": sys.path,
            }

    actor = Worker.options(**options).remote()
    return actor, ray.get(actor.facts.remote())


def askers():
    family = psutil.Process().children(recursive=True)
    return {each for each in family if each.is_running() and asks(each)}


def asks(process):
    try:
        return process.cmdline()[:5] == asking_command()
    except psutil.NoSuchProcess:
        return False


@pytest.mark.usefixtures("_private_ray")
class TestOnOneRay:
    def test_a_fork_has_the_imports_and_its_own_environment_and_draws(self):
        _one, first = new_worker(runtime_env={"env_vars": {"OWN": "é"}})
        _other, second = new_worker()
        assert (first["parent"], first["has_torch"]) == (SERVER, True)
        assert (first["variables"]["OWN"], second["variables"].get("OWN")) == ("é", None)
        assert first["variables"]["HOME"] == str(Path.home())
        assert first["draw"] != second["draw"]
        assert first["oom_score"] == 1000

    def test_a_fork_answers_nobody_without_the_token(self):
        _actor, facts = new_worker()
        sockets = psutil.Process(facts["pid"]).net_connections()
        (address,) = (each.laddr for each in sockets if each.status == "LISTEN")
        assert address.ip.endswith("127.0.0.1")
        options = [("grpc.enable_http_proxy", 0)]
        with grpc.insecure_channel(f"127.0.0.1:{address.port}", options) as channel:
            ask = channel.unary_unary("/ray.rpc.CoreWorkerService/NumPendingTasks")
            assert ask.future(b"", timeout=60).code() == grpc.StatusCode.UNAUTHENTICATED

    def test_a_worker_that_needs_other_packages_starts_afresh(self, tmp_path):
        _actor, facts = new_worker(runtime_env={"env_vars": {"PYTHONPATH": str(tmp_path)}})
        assert str(tmp_path) in facts["path"]
        assert not facts["has_torch"]

    @pytest.mark.parametrize("killed", ["asker", "fork"])
    def test_a_fork_and_its_asker_end_together(self, killed):
        before = askers()
        _actor, facts = new_worker()
        (asker,) = askers() - before
        pair = {"asker": asker, "fork": psutil.Process(facts["pid"])}
        pair.pop(killed).kill()
        (other,) = pair.values()
        wait_for(lambda: not other.is_running() or other.status() == "zombie", "the other's end")

    def test_the_raylet_is_content_without_a_dashboard_agent(self):
        (raylet,) = (p for p in psutil.Process().children() if p.name() == "raylet")
        assert any("idle_agent" in " ".join(child.cmdline()) for child in raylet.children())
        assert "agent failed" not in (ray_internals.log_folder() / "raylet.out").read_text()

    def test_without_the_server_workers_still_start(self):
        """It comes last, as it leaves no server."""
        (server,) = (p for p in psutil.Process().children() if SERVER in " ".join(p.cmdline()))
        server.kill()
        wait_for(lambda: server.status() == "zombie", "the server's end")
        _actor, facts = new_worker()
        assert "raylet" in facts["parent"]


def test_what_is_imported_before_the_fork_leaves_cuda_and_the_compiler_alone():
    program = """
import sys, threading, torch

def touched(*_):
    raise SystemExit("An import asked for CUDA, which a fork could then not use.")

torch.cuda.is_available = torch.cuda.device_count = torch.cuda._lazy_init = touched
import consweep.cli.app, consweep._running, orchestration.execution.trainable
assert "torch._dynamo" not in sys.modules
assert threading.active_count() == 1
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_program_may_call_the_command_with_its_output_redirected():
    np.save("x.npy", blobs()[0])
    Path("sweep.yaml").write_text(to_yaml(tiny_sweep("x.npy")))
    program = """
import contextlib, io, sys
from consweep.__main__ import main

sys.argv = ["consweep", "run", "sweep.yaml", "--out", "out"]
with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
    main()
"""
    subprocess.run([sys.executable, "-s", "-c", program], check=True, timeout=600)
    assert Path("out/report.html").exists()
