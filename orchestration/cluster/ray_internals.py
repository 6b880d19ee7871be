"""Every use of a part of Ray that is not its public API. Ray is pinned because of this file.

Each function imports what it needs, since some of these modules load torch or boto3.
tests/searching/test_ray_internals.py says which of them another release of Ray has changed.
"""

import contextlib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from subprocess import list2cmdline
from typing import Any

import ray

from orchestration.cluster import idle_agent

Config = dict[str, Any]

HEAD = "node:__internal_head__"
JOB_CONFIG_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"


def _nothing(*_: object, **__: object) -> None: ...


@contextlib.contextmanager
def _replaced(owner: object, **attributes: object) -> Iterator[None]:
    """Each must exist, so that a name which Ray has changed fails at once."""
    with contextlib.ExitStack() as stack:
        for name, value in attributes.items():
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


@contextlib.contextmanager
def plain_driver() -> Iterator[None]:
    """Ray would build a new environment under `uv run`, and print a paragraph per lost worker."""
    from ray._private import ray_constants, worker

    with (
        _replaced(ray_constants, RAY_ENABLE_UV_RUN_RUNTIME_ENV=False),
        _replaced(worker, print_to_stdstream=_nothing),
    ):
        yield


@contextlib.contextmanager
def without_tunes_census() -> Iterator[None]:
    """For its usage statistics, Tune imports MLflow and W&B if they are there. It takes seconds."""
    from ray.air._internal import usage

    with _replaced(usage, tag_callbacks=_nothing):
        yield


@contextlib.contextmanager
def loopback_and_new_token() -> Iterator[None]:
    """Ray has read its environment on import, and remembers the first token that it saw."""
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    with _replaced(ray_constants, ENABLE_RAY_CLUSTER=False), contextlib.ExitStack() as stack:
        AuthenticationTokenLoader.instance().reset_cache()
        stack.callback(AuthenticationTokenLoader.instance().reset_cache)
        yield


def init_without_services(**options: Any) -> None:
    """Ray starts these, and waits for some, even with no dashboard, autoscaler or logs to show."""
    from ray._private import ray_constants, services
    from ray._private.node import Node

    start_process = services.start_ray_process

    def start(command: list[str], process_type: str, **rest: Any) -> Any:
        if process_type == ray_constants.PROCESS_TYPE_RAYLET and sys.platform == "linux":
            return _start_raylet(command, partial(start_process, **rest))
        return start_process(command, process_type, **rest)

    # Workers that are started in advance lack the runtime_env, so none of them would be used.
    unused = ("enable_worker_prestart", "prestart_worker_first_driver", "enable_metrics_collection")
    # These are for the dashboard alone.
    settings = {"event_stats": False, "task_events_report_interval_ms": 0}
    unstarted = ("start_api_server", "start_monitor", "start_log_monitor")
    with (
        _replaced(Node, **dict.fromkeys(unstarted, _nothing)),
        _replaced(services, start_ray_process=start),
    ):
        ray.init("local", _system_config=settings | dict.fromkeys(unused, False), **options)


def _start_raylet(command: list[str], start: Callable[[list[str], str], Any]) -> Any:
    from ray._private import ray_constants

    raylet: Any = import_module("ray._raylet")
    given = dict(part.split("=", 1) for part in command[1:] if "=" in part)
    node = (given["--session_dir"], given["--node_id"])
    agent = [sys.executable, "-I", "-S", idle_agent.__file__]
    # The raylet waits for that agent's ports. -1 stands for none.
    for port in ("METRICS_AGENT", "METRICS_EXPORT", "DASHBOARD_AGENT_LISTEN"):
        raylet.persist_port(*node, getattr(raylet, f"{port}_PORT_NAME"), -1)
    flag = "--dashboard_agent_command="
    changed = [flag + list2cmdline(agent) if part.startswith(flag) else part for part in command]
    process = start(changed, ray_constants.PROCESS_TYPE_RAYLET)
    # Ray would look for the node too early, and then not again for a second.
    with contextlib.suppress(RuntimeError):
        raylet.wait_for_persisted_port(*node, raylet.RUNTIME_ENV_AGENT_PORT_NAME, timeout_ms=5000)
    return process


def object_store_range() -> tuple[int, int]:
    """The size that Ray would give the object store, and the most that /dev/shm could hold."""
    from ray._private import utils

    default = utils.resolve_object_store_memory(utils.estimate_available_memory())
    return default, utils.get_shared_memory_bytes()


def log_folder() -> Path:
    from ray._private import worker

    return Path(worker.global_worker.node.get_logs_dir_path())


def stop_trials(controller: Any, is_unwanted: Callable[[Any], bool]) -> None:
    """Tune lets a scheduler stop a trial only in answer to one of its results."""
    for trial in list(controller.get_live_trials()):
        if not trial.is_finished() and is_unwanted(trial):
            controller.stop_trial(trial)


def was_idle(dead_node: Config) -> bool:
    from ray.core.generated.common_pb2 import NodeDeathInfo  # type: ignore[attr-defined]

    return bool(dead_node["DeathReason"] == NodeDeathInfo.AUTOSCALER_DRAIN_IDLE)


def autoscaler_status() -> Any:
    from ray.autoscaler.v2.sdk import get_cluster_status

    return get_cluster_status(ray.get_runtime_context().gcs_address)


def torch_config(prepare: Callable[[], None], init_method: str | None) -> Any:
    """Ray Train's, but each worker runs `prepare` first, and they may meet at `init_method`."""
    from ray.train.torch.config import TorchConfig, _setup_torch_process_group, _TorchBackend

    class Backend(_TorchBackend):
        def on_start(self, worker_group: Any, backend_config: Any) -> None:
            worker_group.execute(prepare)
            if init_method is None:
                super().on_start(worker_group, backend_config)
                return
            backend, size = str(backend_config.backend), len(worker_group)
            start, rest = _setup_torch_process_group, (size, init_method, backend_config.timeout_s)
            ray.get(
                [
                    worker_group.execute_single_async(n, start, backend, n, *rest)
                    for n in range(size)
                ]
            )

    @dataclass
    class Config(TorchConfig):
        backend_cls = Backend

    return Config()


def with_defaults(cluster_file: Config) -> Config:
    """As `ray up` fills it in. Raises whatever Ray's schema and checks do."""
    from ray.autoscaler._private.util import prepare_config, validate_config

    validate_config(config := prepare_config(cluster_file))
    return config


def try_autoscaler(config: Config) -> None:
    """Ask for what the autoscaler reads as it launches and sets up a node. Raises if it cannot."""
    from ray.autoscaler.v2.instance_manager.config import AutoscalingConfig

    # It would read the SSH key, which need not exist before `ray up`.
    autoscaling = AutoscalingConfig({**config, "auth": {}}, skip_content_hash=True)
    for node_type in autoscaling.get_node_type_configs():
        autoscaling.get_docker_config(node_type)


class _NeedsTheAccount(BaseException):
    """Ends a step at its first request. Ray would catch an Exception, and try again."""


def _stop(*_: object, **__: object) -> None:
    raise _NeedsTheAccount


def try_aws_bootstrap(config: Config) -> Config:
    """Run each step of the bootstrap up to its first request to AWS."""
    from ray.autoscaler._private.aws import config as aws

    def up_to_a_request(step: Callable[[Config], Config]) -> Callable[[Config], Config]:
        def run(config: Config) -> Config:
            with contextlib.suppress(_NeedsTheAccount):
                return step(config)
            if step.__name__ == "_configure_key_pair":
                config["auth"]["ssh_private_key"] = "the one that it would have made"
            return config

        return run

    steps = (aws._configure_from_launch_template, aws._configure_iam_role, aws._configure_subnet)
    steps += (aws._configure_key_pair, aws._configure_security_group)  # type: ignore[assignment]
    offline: Config = {step.__name__: up_to_a_request(step) for step in steps}
    with _replaced(aws, resource_cache=_stop, **offline):
        return aws.bootstrap_aws(config)


def try_aws_launch(config: Config, node_config: Config) -> None:
    """Build the request for one node. botocore validates it before it would be sent."""
    from ray.autoscaler._private.aws.node_provider import AWSNodeProvider

    # With these, boto3 looks for no others, which would mean asking the metadata address.
    credentials = {"aws_access_key_id": "unused", "aws_secret_access_key": "unused"}
    settings = {"region": config["provider"]["region"], "aws_credentials": credentials}
    provider = AWSNodeProvider(settings, config["cluster_name"])
    client = provider.ec2_fail_fast.meta.client
    with _replaced(client, _make_request=_stop), contextlib.suppress(_NeedsTheAccount):
        AWSNodeProvider._create_node(provider, {"SubnetIds": ["subnet-0"], **node_config}, {}, 1)
