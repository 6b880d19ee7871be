"""How the workers of a Train group find each other."""

import os
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
import ray

from orchestration.cluster import ray_internals


def rendezvous_config(scratch: Path, preflight: Callable[[], None]) -> Any:
    """`preflight` runs in each worker first, since NCCL would fail with a less clear error."""

    def prepare() -> None:
        preflight()
        _use_rays_interface()

    # A private Ray's workers meet through a file, as torch's own server listens on all networks.
    init_method = (scratch / "rendezvous").as_uri() if _is_on_loopback() else None
    return ray_internals.torch_config(prepare, init_method)


def _is_on_loopback() -> bool:
    return ray.util.get_node_ip_address() in ("127.0.0.1", "::1")


def _use_rays_interface() -> None:
    """Gloo would go by the host's name, which often stands for loopback."""
    if _is_on_loopback():
        loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
        os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
    for name, addresses in psutil.net_if_addrs().items():
        if any(address.address == ray.util.get_node_ip_address() for address in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", name)
