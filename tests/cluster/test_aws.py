"""The README's cloud commands with cluster.yaml, against moto and hosts with a pretend GPU.

The tests share one head, which `ray up` starts and the last of them takes down.
"""

import json
import os
from pathlib import Path

import pytest
import yaml
from ray.autoscaler._private.aws.node_provider import AWSNodeProvider

import consweep
from results.storage.store import Store

from buckets import write_sweep
from ec2 import Ec2
from hosts import Hosts, ray, with_marked_lines
from processes import Driver, wait_for
from support import ROOT, blobs, command

BUCKET = "made-by-the-stack"
MARKED_LINES = {
    "max_workers: 1 ": "max_workers: 0 ",
    "max_workers: 4 ": "max_workers: 3 ",
    "max_workers: 5 ": "max_workers: 3 ",
    "idle_timeout_minutes: 3": "idle_timeout_minutes: 0.25",
}


@pytest.fixture(scope="module")
def ec2(storage, tmp_path_factory):
    storage.client("cloudformation").create_stack(
        StackName="consweep",
        TemplateBody=(ROOT / "examples/cluster/aws-account.yaml").read_text(),
        Parameters=[{"ParameterKey": "Bucket", "ParameterValue": BUCKET}],
        Capabilities=["CAPABILITY_NAMED_IAM"],
    )
    with pytest.MonkeyPatch.context() as patch, Hosts(storage) as hosts, Ec2(hosts) as ec2:
        patch.setenv("TMPDIR", os.fspath(hosts.folder))  # Ray caches the account's details there.
        patch.chdir(tmp_path_factory.mktemp("laptop"))
        ec2.file = with_marked_lines("cluster.yaml", MARKED_LINES)
        ray("up", ec2.file)
        yield ec2


def submit(ec2, out, *arguments):
    return Driver("submit", ec2.file, "sweep.yaml", "--out", f"s3://{BUCKET}/{out}", *arguments)


def test_the_file_declares_what_its_machines_have(storage):
    written, undeclared = (yaml.safe_load((ROOT / "cluster.yaml").read_text()) for _ in range(2))
    for kind in undeclared["available_node_types"].values():
        kind["resources"] = {}
    found = AWSNodeProvider.fillout_available_node_types_resources(undeclared)
    for name in ("one_gpu", "four_gpus"):
        declared = written["available_node_types"][name]["resources"]
        assert declared.items() <= found["available_node_types"][name]["resources"].items()


def test_ray_up_starts_a_head_on_demand_and_opens_only_ssh(ec2, storage):
    (head,) = ec2.running
    assert (head.instance_type, head.lifecycle) == ("m6i.xlarge", None)
    groups = storage.client("ec2").describe_security_groups(GroupNames=["ray-autoscaler-consweep"])
    (group,) = groups["SecurityGroups"]
    assert [rule["ToPort"] for rule in group["IpPermissions"] if rule["IpRanges"]] == [22]


def test_with_no_spot_capacity_the_sweep_says_so_and_stops_after_its_wait(ec2, monkeypatch):
    monkeypatch.setattr(ec2, "has_spot_capacity", False)
    write_sweep(resources={"concurrent": 1}, budget={"wait_minutes": 0.25})
    with submit(ec2, "no-capacity") as driver:
        assert driver.status() == 1
    assert "No node came in 0.25 minutes" in driver.output
    assert "no spot capacity or quota for one_gpu (" in driver.output
    assert "InsufficientInstanceCapacity" in driver.output
    assert len(ec2.launched) == 1


def test_failed_set_ups_stop_the_sweep_with_their_error_and_are_charged(ec2, storage, monkeypatch):
    monkeypatch.setattr(ec2, "workers_have_a_broken_image", True)
    write_sweep(resources={})
    with submit(ec2, "broken") as driver:
        status = driver.status()
    ec2.terminate_workers(storage.client("ec2"))  # Their set-up would take a minute more to fail.
    assert status == 1
    assert "3 nodes in a row were launched and never joined" in driver.output
    assert "network was disabled" in driver.output
    assert Store(f"s3://{BUCKET}/broken").read_json("status.json")["gpu_seconds"] > 3 * 60
    assert consweep.Result(f"s3://{BUCKET}/broken").trials.empty


def test_a_spot_gpu_worker_comes_trains_and_goes_and_ray_down_leaves_nothing(ec2, storage):
    before, out = len(ec2.launched), f"s3://{BUCKET}/run"
    write_sweep(resources={"concurrent": 1}, budget={"trials": 2})
    with submit(ec2, "run") as driver:
        driver.succeed()
    assert "Trials run 1 at a time, on 1 GPU" in driver.output
    assert (
        consweep.Result(out).trials[["state", "device"]].to_numpy().tolist()
        == [["complete", "gpu"]] * 2
    )
    assert len(set(consweep.load(out).predict(blobs()[0]))) == 3
    assert "GPU-hours" in command("show", out).out

    head, (worker,) = ec2.launched[0], ec2.launched[before:]
    assert (worker.instance_type, worker.lifecycle) == ("g6.xlarge", "spot")
    for instance, role in ((head, "consweep-head"), (worker, "consweep-worker")):
        assert instance.iam_instance_profile["Arn"].endswith(role)
        # Neither runs the checkout itself.
        installed = ec2.hosts.home(instance.address).glob("consweep-env/**/direct_url.json")
        urls = [json.loads(Path(file).read_text())["url"] for file in installed]
        assert urls == [(ec2.hosts.home(instance.address) / "consweep").as_uri()]
    wait_for(lambda: ec2.running == [head], "the idle worker to go")
    ray("down", ec2.file)
    assert not ec2.running
