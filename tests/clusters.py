"""Ray's real autoscaler, whose fake provider starts each node as processes on this machine."""

import contextlib
import json
import os
import subprocess
import tempfile
from pathlib import Path
from unittest.mock import patch

import psutil
from ray._private import parameter
from ray._private.parameter import RayParams
from ray.autoscaler._private.fake_multi_node.node_provider import (
    FAKE_HEAD_NODE_ID,
    FakeMultiNodeProvider,
)

DASHBOARD = "http://127.0.0.1:8265"
STORE_BYTES = 100 * 2**20


class SeparateNodes(FakeMultiNodeProvider):
    """Each has a temporary folder of its own. Sharing one, they delete the job's files."""

    def create_node_with_resources_and_labels(self, *arguments, **named):
        def with_own_folder(**values):
            return RayParams(**values, temp_dir=tempfile.mkdtemp(dir=Path.home(), prefix=""))

        with self.lock, patch.object(parameter, "RayParams", with_own_folder):
            return super().create_node_with_resources_and_labels(*arguments, **named)


def _kind(cap, **resources):
    resources["object_store_memory"] = STORE_BYTES
    return {"resources": resources, "node_config": {}, "min_workers": 0, "max_workers": cap}


CONFIG = {
    "cluster_name": "fake",
    "max_workers": 5,
    "idle_timeout_minutes": 0.1,
    "provider": {
        "type": "external",
        "module": "clusters.SeparateNodes",
        "head_node_id": FAKE_HEAD_NODE_ID,
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
        "launch_multiple": True,
    },
    "head_node_type": "ray.head.default",
    "available_node_types": {
        "ray.head.default": _kind(0, CPU=0),
        "small": _kind(4, CPU=1),
        "with_gpu": _kind(1, CPU=1, GPU=1),
    },
    **{key: {} for key in ("auth", "docker", "file_mounts")},
    **{
        key: []
        for key in (
            *("cluster_synced_files", "initialization_commands", "setup_commands"),
            *("head_setup_commands", "worker_setup_commands"),
            *("head_start_ray_commands", "worker_start_ray_commands"),
        )
    },
}


@contextlib.contextmanager
def autoscaling_cluster():
    """A head with no workers. Its token goes in the tests' HOME, as `ray up` would put it."""
    config = Path.home() / "ray_bootstrap_config.yaml"
    config.write_text(json.dumps(CONFIG))
    environment = {
        **os.environ,
        "RAY_TMPDIR": tempfile.mkdtemp(dir=Path.home(), prefix=""),
        "PYTHONPATH": str(Path(__file__).parent),
        "RAY_FAKE_CLUSTER": "1",
        "RAY_enable_autoscaler_v2": "1",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_CLOUD_INSTANCE_ID": FAKE_HEAD_NODE_ID,
        "RAY_OVERRIDE_NODE_ID_FOR_TESTING": FAKE_HEAD_NODE_ID,
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
    }
    start = ["start", "--head", "--num-cpus=0", f"--object-store-memory={STORE_BYTES}"]

    def ray(*arguments):
        subprocess.run(["ray", *arguments], env=environment, check=True, stdout=subprocess.DEVNULL)

    ray("get-auth-token", "--generate")
    try:
        ray(*start, f"--autoscaling-config={config}", "--disable-usage-stats")
        yield
    finally:
        ray("stop", "--force")
        config.unlink()


def worker_nodes():
    """Each one's raylet."""
    return [
        process
        for process in psutil.process_iter(["name", "cmdline"])
        if process.info["name"] == "raylet"
        and process.info["cmdline"]
        and f"--node_id={FAKE_HEAD_NODE_ID}" not in process.info["cmdline"]
    ]


def nodes_running(title):
    return [node for node in worker_nodes() if any(title in line for line in _titles_on(node))]


def _titles_on(node):
    with contextlib.suppress(psutil.NoSuchProcess):
        return [" ".join(child.cmdline()) for child in node.children(recursive=True)]
    return []


def preempt(node):
    for process in [node, *node.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
