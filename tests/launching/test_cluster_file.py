"""`consweep check` on cluster files, and what `submit` refuses before it contacts anything."""

from pathlib import Path

import pytest
import ray
import yaml

from support import ROOT, command

AWS, GCP, SSH = "cluster.yaml", "examples/cluster/gcp.yaml", "examples/cluster/ssh.yaml"
DOCKER = "# docker: {image: REGISTRY/consweep"
INSTALL = "bash ~/consweep/examples/cluster/node/install.sh"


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


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (AWS, "idle_timeout_minutes", "idle_minutes", "'idle_minutes' was unexpected"),
        (AWS, "head_node_type: head", "head_node_type: top", "must be one of"),
        (AWS, "g6.xlarge", "g6.xlarg", "AWS has no 'g6.xlarg'. Did you mean 'g6.xlarge'?"),
        (AWS, "cache_stopped_nodes", "cache_stoped_nodes", "Did you mean 'cache_stopped_nodes'?"),
        (AWS, "MarketType", "MarketTyp", "InstanceMarketOptions: unknown key 'MarketTyp'"),
        (AWS, "VolumeSize: 200", "VolumeSize: 200GB", "Ebs.VolumeSize, value: 200GB, type"),
        (AWS, "min_workers: 0", "min_workers: 2", "min_workers must be from 0 to its max_workers"),
        (AWS, "  ssh_user:", "  ssh_private_key: key\n  ssh_user:", "`KeyName` missing"),
        (AWS, "      InstanceType: g6.12xlarge", "      NetworkInterfaces: [{}]", "subnet"),
        (AWS, DOCKER, "docker: {image: rayproject/ray:2.60.0", f"needs Ray {ray.__version__}"),
        (AWS, DOCKER, "docker: {image: rayproject/ray:latest", f"needs Ray {ray.__version__}"),
        (AWS, DOCKER, "docker: {head_image: a, worker_image: b", "docker: it has no 'image'"),
        (AWS, INSTALL, "pip install 'ray[default]==2.9.0'", "they install Ray 2.9.0"),
        (AWS, "IamInstanceProfile: {Name: consweep-worker}", "", "cannot reach a bucket"),
        (AWS, "LICENSE: LICENSE", "LICENSE: LICENCE", "there is no 'LICENCE'"),
        (AWS, "  type: aws\n", "", "it has no 'type'"),
        (GCP, "provisioningModel", "provisionModel", "Did you mean 'provisioningModel'?"),
        (GCP, "zones/us-central1-a/diskTypes/", "", "like zones/us-central1-a/diskTypes/pd-bal"),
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
        (INSTALL, "pip install torch", "No setup command installs consweep"),
        ("setup_commands: [] ", "setup_commands: [date]", "runs setup_commands twice"),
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
