"""Starts a private Ray on this machine, or joins one that is there."""

import contextlib
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray._private import ray_constants, worker
from ray._private.node import Node
from ray._private.utils import (
    estimate_available_memory,
    get_shared_memory_bytes,
    resolve_object_store_memory,
)
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from orchestration.environment import silenced, variables
from training.errors import InputError

OBJECT_STORE_MARGIN = 2**28

_QUIETLY: dict[str, Any] = {"log_to_driver": False, "configure_logging": False}
_CLAIM_PACKAGES = {"worker_process_setup_hook": "consweep._packages.begin_own_process"}


def is_joined(address: str | None) -> bool:
    """Whether a session would use a Ray that is there already, and not start its own."""
    return ray.is_initialized() or _address(address) not in (None, "local")


def _address(given: str | None) -> str | None:
    return given or os.environ.get("RAY_ADDRESS") or None


@contextlib.contextmanager
def ray_session(address: str | None, data_bytes: int = 0) -> Iterator[None]:
    """A Ray that the caller started is used as it is, and left running."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(silenced("ray", "ray.tune", "ray.train"))
        if not ray.is_initialized():
            # Under `uv run`, Ray would upload the working folder and build a new environment.
            stack.enter_context(_constant("RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
            # Ray prints a paragraph for each lost worker. The progress view has a line for it.
            stack.enter_context(patch.object(worker, "print_to_stdstream", lambda *_, **__: None))
            session = _joined(_address(address)) if is_joined(address) else _private(data_bytes)
            stack.enter_context(session)
        yield


def is_on_loopback() -> bool:
    return ray.util.get_node_ip_address() in ("127.0.0.1", "::1")


@contextlib.contextmanager
def _joined(address: str | None) -> Iterator[None]:
    if "://" in str(address):
        raise InputError(
            f"--address {address}: give the head's HOST:PORT, or `auto`, on a machine of the "
            "cluster. From elsewhere, give the dashboard's address to `consweep submit`."
        )
    try:
        try:
            ray.init(address, runtime_env=_CLAIM_PACKAGES, **_QUIETLY)
        except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
            raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from error
        yield
    finally:
        ray.shutdown()


@contextlib.contextmanager
def _private(data_bytes: int) -> Iterator[None]:
    """Listen on loopback only, demand a token made for this run, and connect to nothing."""
    with tempfile.TemporaryDirectory(prefix="consweep-") as folder:
        token = Path(folder, "token")
        token.write_text(secrets.token_hex(32))
        # Ray asks the cloud providers' metadata addresses where it is, unless HOME has this file.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        workers = {**_CLAIM_PACKAGES, "env_vars": {"HOME": str(Path.home())}}
        settings = variables(
            RAY_AUTH_MODE="token",
            RAY_AUTH_TOKEN_PATH=str(token),
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
            RAY_USAGE_STATS_ENABLED="0",
        )
        with settings, _constant("ENABLE_RAY_CLUSTER", False), _fresh_token():
            try:
                with variables(HOME=folder), _without_idle_services():
                    ray.init(
                        "local",
                        include_dashboard=False,
                        object_store_memory=_object_store_bytes(data_bytes),
                        runtime_env=workers,
                        # Workers started in advance lack the runtime_env, so none would be used.
                        _system_config={
                            "enable_worker_prestart": False,
                            "prestart_worker_first_driver": False,
                            "enable_metrics_collection": False,
                        },
                        **_QUIETLY,
                    )
                yield
            finally:
                ray.shutdown(wait_for_processes=True)


def _object_store_bytes(data_bytes: int) -> int | None:
    """Ray's default is 30% of the free memory, and what does not fit goes to a file on the disk."""
    needed = data_bytes + OBJECT_STORE_MARGIN
    if sys.platform != "linux" or needed <= resolve_object_store_memory(
        estimate_available_memory()
    ):
        return None
    return needed if needed < get_shared_memory_bytes() else None


def _without_idle_services() -> contextlib.AbstractContextManager[object]:
    """Ray starts these, and waits for one, even with no dashboard, autoscaler or logs to show."""
    starts = ("start_api_server", "start_monitor", "start_log_monitor")
    nothing: dict[str, Any] = dict.fromkeys(starts, lambda *_, **__: None)
    return patch.multiple(Node, **nothing)


def _constant(name: str, value: object) -> contextlib.AbstractContextManager[object]:
    """Ray reads these from the environment on import, which the caller may have done already."""
    return patch.object(ray_constants, name, value)


@contextlib.contextmanager
def _fresh_token() -> Iterator[None]:
    """Ray remembers the first token that a process has read."""
    AuthenticationTokenLoader.instance().reset_cache()
    try:
        yield
    finally:
        AuthenticationTokenLoader.instance().reset_cache()
