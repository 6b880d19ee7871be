"""The unedited cluster files through the autoscaler that `ray up` starts on the head.

The cloud, the control store and ssh are stand-ins. The launch, set-up and termination are Ray's.
"""

import contextlib
import json
import os
import re
import subprocess
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch
from urllib.parse import parse_qs, urlsplit

import boto3
import httplib2
import pytest
import yaml
from googleapiclient import discovery
from moto import mock_aws
from ray.autoscaler._private import providers
from ray.autoscaler._private.commands import _bootstrap_config, _set_up_config_for_head_node
from ray.autoscaler._private.gcp import node_provider as gcp
from ray.autoscaler._private.util import prepare_config
from ray.autoscaler.v2 import autoscaler
from ray.autoscaler.v2.instance_manager.config import FileConfigReader
from ray.core.generated import autoscaler_pb2

from buckets import CREDENTIALS
from support import ROOT

INSTALL = "examples/cluster/node/install.sh"


class Ssh:
    """Records each command in place of running it."""

    def __init__(self):
        self.commands = []

    def check_call(self, command, **_):
        self.commands.append(" ".join(command))

    def check_output(self, command, **_):
        self.check_call(command)
        answers = {
            "printenv HOME": "/home/ray",
            "command -v docker": "/usr/bin/docker",
            ".Config.Env": '["HOME=/home/ray"]',
            "/proc/meminfo": "MemAvailable: 16000000 kB",
        }
        return next((v for k, v in answers.items() if k in self.commands[-1]), "").encode()

    def matching(self, text):
        return [command for command in self.commands if text in command]


class ControlStore:
    """What Ray's nodes would tell the autoscaler."""

    address = "127.0.0.1:6379"

    def __init__(self):
        self.state = autoscaler_pb2.ClusterResourceState()

    def get_cluster_resource_state(self):
        reply = autoscaler_pb2.GetClusterResourceStateReply(cluster_resource_state=self.state)
        return reply.SerializeToString()

    def join(self, instance, node_type, resources):
        return self.state.node_states.add(
            node_id=bytes([len(self.state.node_states) + 1]) * 28,
            instance_id=instance,
            ray_node_type_name=node_type,
            total_resources=resources,
            available_resources=resources,
            status=autoscaler_pb2.RUNNING,
        )

    def drain_node(self, *_, **__):
        self.state.node_states[-1].status = autoscaler_pb2.DEAD
        return True, ""


class ComputeEngine:
    """Answers the requests of Google's own client, which checks them against its API."""

    def __init__(self):
        self.instances, self.inserted = {}, []

    def request(self, uri, method="GET", body=None, **_):
        path = urlsplit(uri).path
        name, _, action = path.partition("/instances")[2].strip("/").partition("/")
        answer = {"name": "operation", "status": "DONE"}
        if "/operations/" in path:
            pass
        elif method == "GET":
            answer = self.instances[name] if name else {"items": self._matching(uri)}
        elif method == "DELETE":
            del self.instances[name]
        elif action == "setLabels":
            self.instances[name]["labels"] = json.loads(body)["labels"]
        else:
            self.inserted.append(instance := json.loads(body))
            running = {"status": "RUNNING", "networkInterfaces": [{"networkIP": "127.0.0.1"}]}
            self.instances[instance["name"]] = instance | running | {"labelFingerprint": "0"}
        return httplib2.Response({"status": 200}), json.dumps(answer).encode()

    def _matching(self, uri):
        (wanted,) = parse_qs(urlsplit(uri).query)["filter"]
        labels = set(re.findall(r"labels\.([\w-]+) = ([\w-]+)", wanted))
        return [each for each in self.instances.values() if labels <= each["labels"].items()]


@pytest.fixture(autouse=True)
def _as_on_the_head(tmp_path, monkeypatch):
    for name, value in {**CREDENTIALS, "HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "consweep").symlink_to(ROOT)
    (tmp_path / "ray_bootstrap_key.pem").write_text("key")
    monkeypatch.chdir(ROOT)
    yield
    providers._clear_provider_cache()


def through_a_workers_life(config, gpus):
    """Ask for GPUs, let the worker join and fall idle, and return what its set-up ran."""
    provider = providers._get_node_provider(config["provider"], config["cluster_name"])
    tags = {"ray-node-type": "head", "ray-user-node-type": "head", "ray-node-name": "ray-head"}
    provider.create_node(config["available_node_types"]["head"]["node_config"], tags, 1)
    store, ssh = ControlStore(), Ssh()
    store.join(*provider.non_terminated_nodes({}), "head", {"node:__internal_head__": 1})
    _, on_head = _set_up_config_for_head_node(config, provider, False, False)
    attempts = []

    class Installer(autoscaler.RayInstaller):
        def install_ray(self, instance, head_node_ip):
            # On GCP it ends in an error for a stale label, and its retries would outlive the test.
            with contextlib.suppress(Exception):
                super().install_ray(instance, head_node_ip)
            attempts.append(instance)

    with patch.object(autoscaler, "RayInstaller", partial(Installer, process_runner=ssh)):
        scaler = autoscaler.Autoscaler("test", FileConfigReader(on_head.name), store)

    def scale_until(condition):
        give_up_at = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < give_up_at, ssh.commands
            assert scaler.update_autoscaling_state() is not None
            time.sleep(0.1)

    def workers():
        return provider.non_terminated_nodes({"ray-node-type": "worker"})

    demand = store.state.pending_resource_requests.add(count=1)
    demand.request.resources_bundle.update({"CPU": 4, "GPU": gpus})
    scale_until(lambda: attempts)
    (worker,) = workers()
    assert provider.node_tags(worker)["ray-node-status"] == "up-to-date"
    node_type = provider.node_tags(worker)["ray-user-node-type"]
    demand.count = 0
    node = store.join(worker, node_type, config["available_node_types"][node_type]["resources"])
    node.status, node.idle_duration_ms = autoscaler_pb2.IDLE, 170_000
    for _ in range(3):
        scaler.update_autoscaling_state()
    assert node.status == autoscaler_pb2.IDLE
    node.idle_duration_ms = 181_000
    scale_until(lambda: not workers())
    return ssh


def check_is_set_up_once(ssh, config):
    for mount in config["file_mounts"].keys() - {"~/ray_bootstrap_config.yaml"}:
        is_mounted = any(mount in command for command in ssh.matching("rsync"))
        assert is_mounted or mount == "~/ray_bootstrap_key.pem"
    (install,), (start,) = ssh.matching(INSTALL), ssh.matching("ray start --address")
    assert ssh.commands.index(install) < ssh.commands.index(start)
    assert re.search(r"RAY_OVERRIDE_RESOURCES=.*GPU\W+[14]", start)
    assert "RAY_AUTH_MODE=token" in start


@pytest.mark.parametrize(
    ("gpus", "prebuilt", "instance_type"), [(1, False, "g6.xlarge"), (4, True, "g6.12xlarge")]
)
def test_on_aws_a_gpu_worker_is_launched_set_up_and_terminated(gpus, prebuilt, instance_type):
    text = Path("cluster.yaml").read_text()
    document = yaml.safe_load(text.replace("# docker: ", "docker: ") if prebuilt else text)
    with mock_aws():
        boto3.client("cloudformation").create_stack(
            StackName="consweep",
            TemplateBody=Path("examples/cluster/aws-account.yaml").read_text(),
            Parameters=[{"ParameterKey": "Bucket", "ParameterValue": "sweeps"}],
            Capabilities=["CAPABILITY_NAMED_IAM"],
        )
        config = _bootstrap_config(document, no_config_cache=True)
        ssh = through_a_workers_life(config, gpus)
        head, worker = boto3.resource("ec2").instances.all()
        assert (head.state["Name"], worker.state["Name"]) == ("running", "terminated")
        assert (worker.instance_type, worker.instance_lifecycle) == (instance_type, "spot")
    check_is_set_up_once(ssh, config)
    assert len(ssh.matching("docker pull REGISTRY/consweep")) == prebuilt
    assert len(ssh.matching("--gpus=all")) == prebuilt
    sizes = re.findall(r"--shm-size=(\S+)", " ".join(ssh.commands))
    assert sizes == ["1024g"] * prebuilt  # More than any instance's memory.


def test_on_google_cloud_a_gpu_worker_is_launched_set_up_and_terminated(monkeypatch):
    """Without the bootstrap, all of whose steps are requests to the provider."""
    cloud = ComputeEngine()
    compute = discovery.build("compute", "v1", http=cloud, static_discovery=True)
    clients = (None, None, compute, None)
    monkeypatch.setattr(gcp, "construct_clients_from_provider_config", lambda _: clients)
    monkeypatch.setattr(gcp.GCPCompute, "get_new_authorized_http", lambda *_: cloud)
    config = prepare_config(yaml.safe_load(Path("examples/cluster/gcp.yaml").read_text()))
    config["auth"]["ssh_private_key"] = "~/ray_bootstrap_key.pem"
    check_is_set_up_once(through_a_workers_life(config, gpus=1), config)
    head, worker = cloud.inserted
    assert list(cloud.instances) == [head["name"]]
    assert worker["machineType"].endswith("/g2-standard-4")
    assert head["disks"][0]["initializeParams"]["diskType"].endswith("/diskTypes/pd-balanced")
    assert worker["scheduling"]["provisioningModel"] == "SPOT"


def test_on_google_cloud_a_repeated_start_leaves_the_worker_running(tmp_path):
    calls = tmp_path / "calls"
    for name, script in {"ray": f'echo "$1" >> {calls}', "pgrep": f"test -e {calls}"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    config = yaml.safe_load(Path("examples/cluster/gcp.yaml").read_text())
    for line in 2 * config["worker_start_ray_commands"]:
        subprocess.run(["bash", "-c", line], env={"PATH": f"{tmp_path}:{os.defpath}"}, check=True)
    assert calls.read_text().split() == ["start"]
