"""`consweep check` on cluster files, and what `submit` refuses before it contacts anything."""

from pathlib import Path

import pytest
import ray
import yaml

from support import ROOT, command

AWS, GCP, SSH = "cluster.yaml", "examples/cluster/gcp.yaml", "examples/cluster/ssh.yaml"


@pytest.fixture
def check(tmp_path, monkeypatch):
    def check_changed(file, old="", new=""):
        text = (ROOT / file).read_text()
        assert old in text
        (tmp_path / "changed.yaml").write_text(text.replace(old, new) if old else text)
        return command("check", tmp_path / "changed.yaml")

    monkeypatch.chdir(ROOT)
    return check_changed


@pytest.mark.parametrize("file", [AWS, GCP, SSH])
def test_ours_are_valid_and_mount_all_that_the_wheel_needs(check, file):
    outcome = check(file)
    assert (outcome.status, outcome.err) == (0, "")
    assert "Warning" not in outcome.out
    packages = {path.parent.name for path in ROOT.glob("*/__init__.py")}
    assert packages <= set(yaml.safe_load((ROOT / file).read_text())["file_mounts"].values())


def test_the_kubernetes_example_has_this_ray_and_tells_consweep_its_workers():
    told, job = yaml.safe_load_all((ROOT / "examples/cluster/kuberay.yaml").read_text())
    cluster = job["spec"]["rayClusterSpec"]
    assert cluster["rayVersion"] == ray.__version__
    assert f"ray:{ray.__version__}-" in (ROOT / "examples/cluster/Dockerfile").read_text()
    (group,) = cluster["workerGroupSpecs"]
    limits = group["template"]["spec"]["containers"][0]["resources"]["limits"]
    resources = {"CPU": int(limits["cpu"]), "GPU": int(limits["nvidia.com/gpu"])}
    assert yaml.safe_load(told["data"]["ray_bootstrap_config.yaml"]) == {
        "max_workers": group["maxReplicas"],
        "available_node_types": {group["groupName"]: {"resources": resources}},
    }


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (AWS, "idle_timeout_minutes", "idle_minutes", "'idle_minutes' was unexpected"),
        (AWS, "head_node_type: head", "head_node_type: top", "must be one of"),
        (AWS, "g6.xlarge", "g6.xlarg", "AWS has no 'g6.xlarg'. Did you mean 'g6.xlarge'?"),
        (AWS, "cache_stopped_nodes", "cache_stoped_nodes", "Did you mean 'cache_stopped_nodes'?"),
        (AWS, "MarketType", "MarketTyp", "InstanceMarketOptions: unknown key 'MarketTyp'"),
        (AWS, "VolumeSize: 200", "VolumeSize: 200GB", "VolumeSize: AWS takes"),
        (AWS, "2.61.0-py311-gpu", "2.60.0-py311-gpu", f"needs Ray {ray.__version__}"),
        (AWS, "2.61.0-py311-gpu", "latest-gpu", f"needs Ray {ray.__version__}"),
        (AWS, "--quiet", "'ray[default]==2.9.0'", "they install Ray 2.9.0"),
        (AWS, "IamInstanceProfile: {Name: consweep-worker}", "", "cannot reach a bucket"),
        (AWS, "LICENSE: LICENSE", "LICENSE: LICENCE", "there is no 'LICENCE'"),
        (AWS, "  type: aws\n", "", "it has no 'type'"),
        (GCP, "provisioningModel", "provisionModel", "Did you mean 'provisioningModel'?"),
        (GCP, ": SPOT", ": spot", "GCP has no 'spot'. Did you mean 'SPOT'?"),
        (GCP, "g2-standard-4\n", "g6.xlarge\n", "is not like n2-standard-4"),
        (GCP, "devstorage.read_write", "devstorage.read_only", "cannot reach a bucket"),
        (GCP, "resources: {CPU: 4, GPU: 1}", "resources: {}", "needs `resources`"),
        (SSH, "  head_ip:", "  extra_ip: 192.0.2.9\n  head_ip:", "unknown key 'extra_ip'"),
        (SSH, "worker_ips", "workers_ips", "Please supply a `head_ip` and list of `worker_ips`"),
    ],
)
def test_a_mistake_is_named(check, file, old, new, message):
    outcome = check(file, old, new)
    assert outcome.status == 2
    assert message in outcome.err


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("auth_mode: token", "auth_mode: disabled", "can run code"),
        ("cache_stopped_nodes: false", "", "go on costing"),
        ("min_workers: 0", "min_workers: 1", "even when idle"),
        ("$HOME/consweep[aws,pretrained]", "torch", "No setup command installs consweep"),
    ],
)
def test_what_costs_or_exposes_gets_a_warning(check, old, new, warning):
    outcome = check(AWS, old, new)
    assert outcome.status == 0
    assert warning in outcome.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([ROOT / AWS, "digits"], "a cloud's nodes cannot reach it"),
        (["digits", ROOT / AWS], "digits is not a cluster file"),
        ([ROOT / AWS, ROOT / AWS], "a sweep file or preset goes here"),
        (["digits"], "Give the cluster file"),
        (["digits", "--address", "127.0.0.1:6379"], "give the dashboard's URL"),
        ([ROOT / SSH, "digits", "--set", "epochz=2"], "Did you mean 'epochs'?"),
        (
            [ROOT / SSH, "digits", "--data", "t.csv", "--clusters", 2, "--labels", "c"],
            "labels: 'c'",
        ),
    ],
)
def test_submit_refuses_early(arguments, message):
    Path("t.csv").write_text("a,b\n1,2\n3,4\n")
    outcome = command("submit", *arguments, "--out", "out")
    assert outcome.status == 2
    assert message in outcome.err
