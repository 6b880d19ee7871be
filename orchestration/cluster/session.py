"""Starts a private Ray on this machine, or joins one that is there."""

import contextlib
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil
import ray

from orchestration.cluster import ray_internals
from orchestration.environment import silenced, variables
from training.core.errors import InputError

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
            stack.enter_context(ray_internals.plain_driver())
            session = _joined(_address(address)) if is_joined(address) else _private(data_bytes)
            stack.enter_context(session)
        yield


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
        with settings, ray_internals.loopback_and_new_token():
            others, services = set(psutil.Process().children()), set[psutil.Process]()
            try:
                with variables(HOME=folder):
                    ray_internals.init_without_services(
                        include_dashboard=False,
                        object_store_memory=_object_store_bytes(data_bytes),
                        runtime_env=workers,
                        **_QUIETLY,
                    )
                services = set(psutil.Process().children()) - others
                yield
            finally:
                _shut_down(services)


def _shut_down(services: set[psutil.Process]) -> None:
    """A worker that hangs as it exits would outlive the raylet that started it."""
    workers = []
    for service in services:
        with contextlib.suppress(psutil.NoSuchProcess):
            workers += service.children(recursive=True)
    ray.shutdown(wait_for_processes=True)
    for worker in workers:
        with contextlib.suppress(psutil.NoSuchProcess):
            worker.kill()


def _object_store_bytes(data_bytes: int) -> int | None:
    """Ray's default is 30% of the free memory, and what does not fit goes to a file on the disk."""
    if sys.platform != "linux":
        return None
    (default, largest), needed = (
        ray_internals.object_store_range(),
        data_bytes + OBJECT_STORE_MARGIN,
    )
    return needed if default < needed < largest else None
