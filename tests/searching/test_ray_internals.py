"""After an upgrade of Ray, a failure here names the private part that has changed."""

import ast
import inspect
import pkgutil
import re

import pytest

from support import ROOT

FILE = ROOT / "orchestration/cluster/ray_internals.py"
PRIVATE = re.compile(r"ray\.(autoscaler|core)\b|ray\b.*\._")
AWS = "ray.autoscaler._private.aws"

# Each with the parameters that it is called with. None stands for what is only read or replaced.
USED = {
    "ray._private.ray_constants:RAY_ENABLE_UV_RUN_RUNTIME_ENV": None,
    "ray._private.ray_constants:ENABLE_RAY_CLUSTER": None,
    "ray._private.worker:print_to_stdstream": None,
    "ray._private.worker:global_worker.node": None,
    "ray._private.node:Node.start_api_server": None,
    "ray._private.node:Node.start_monitor": None,
    "ray._private.node:Node.start_log_monitor": None,
    "ray._private.node:Node.get_logs_dir_path": "self",
    "ray._private.ray_constants:PROCESS_TYPE_RAYLET": None,
    "ray._private.services:start_ray_process": "command process_type fate_share",
    "ray.air._internal.usage:tag_callbacks": "callbacks",
    "ray._raylet:persist_port": None,
    "ray._raylet:wait_for_persisted_port": None,
    "ray._raylet:METRICS_AGENT_PORT_NAME": None,
    "ray._raylet:METRICS_EXPORT_PORT_NAME": None,
    "ray._raylet:DASHBOARD_AGENT_LISTEN_PORT_NAME": None,
    "ray._raylet:RUNTIME_ENV_AGENT_PORT_NAME": None,
    "ray._private.utils:resolve_object_store_memory": "available_memory_bytes",
    "ray._private.utils:estimate_available_memory": "",
    "ray._private.utils:get_shared_memory_bytes": "",
    "ray._private.runtime_env.constants:RAY_JOB_CONFIG_JSON_ENV_VAR": None,
    "ray._raylet:AuthenticationTokenLoader.reset_cache": None,
    "ray.core.generated.common_pb2:NodeDeathInfo.AUTOSCALER_DRAIN_IDLE": None,
    "ray.autoscaler.v2.sdk:get_cluster_status": "gcs_address",
    "ray.autoscaler.v2.instance_manager.config:AutoscalingConfig": "configs skip_content_hash",
    "ray.autoscaler._private.util:prepare_config": "config",
    "ray.autoscaler._private.util:validate_config": "config",
    f"{AWS}.config:resource_cache": None,
    f"{AWS}.config:bootstrap_aws": "config",
    f"{AWS}.config:_configure_from_launch_template": "config",
    f"{AWS}.config:_configure_iam_role": "config",
    f"{AWS}.config:_configure_key_pair": "config",
    f"{AWS}.config:_configure_subnet": "config",
    f"{AWS}.config:_configure_security_group": "config",
    f"{AWS}.node_provider:AWSNodeProvider._create_node": "self node_config tags count",
    "ray.train.torch.config:_TorchBackend.on_start": "self worker_group backend_config",
    "ray.train.torch.config:_setup_torch_process_group": (
        "backend world_rank world_size init_method timeout_s"
    ),
    # Tune hands these to a scheduler.
    "ray.tune.execution.tune_controller:TuneController.get_live_trials": "self",
    "ray.tune.execution.tune_controller:TuneController.stop_trial": "self trial",
    "ray.tune.experiment:Trial.get_pickled_error": "self",
}


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("name", USED)
def test_it_is_there_and_takes_what_it_is_given(name):
    found = pkgutil.resolve_name(name)
    if USED[name] is not None:
        given = USED[name].split()
        assert list(inspect.signature(found).parameters)[: len(given)] == given
        inspect.signature(found).bind(*given)


def test_no_other_file_imports_a_private_part_and_each_one_is_listed_here():
    sources = (file for top in ROOT.glob("*/__init__.py") for file in top.parent.rglob("*.py"))
    assert {f for f in sources if any(map(PRIVATE.match, imports_of(f)))} == {FILE}
    listed = [name.replace(":", ".") for name in USED]
    for imported in filter(PRIVATE.match, imports_of(FILE)):
        assert any(name.startswith(imported) for name in listed), imported
