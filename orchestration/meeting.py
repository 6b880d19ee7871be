"""How the workers of a Train group find each other."""

import os
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import ray
from ray.train.torch import TorchConfig
from ray.train.torch.config import _setup_torch_process_group, _TorchBackend

from orchestration.ray_session import is_on_loopback


def meeting_config(scratch: Path, preflight: Callable[[], None]) -> TorchConfig:
    """`preflight` runs in each worker first, since NCCL would fail with a less clear error."""
    if is_on_loopback():
        return _LoopbackConfig(preflight=preflight, file=scratch / "meeting")
    return _NetworkConfig(preflight=preflight)


@dataclass(kw_only=True)
class _Config(TorchConfig):
    preflight: Callable[[], None]


@dataclass
class _LoopbackConfig(_Config):
    """Through a file. Torch's own meeting point listens on all networks."""

    file: Path = Path()

    @property
    def backend_cls(self) -> type:
        return _LoopbackBackend


class _LoopbackBackend(_TorchBackend):
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        worker_group.execute(backend_config.preflight)
        size = len(worker_group)
        starts = [
            worker_group.execute_single_async(rank, _meet, backend_config, rank, size)
            for rank in range(size)
        ]
        ray.get(starts)


def _meet(config: _LoopbackConfig, rank: int, size: int) -> None:
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
    _setup_torch_process_group(
        str(config.backend), rank, size, config.file.as_uri(), config.timeout_s
    )


@dataclass
class _NetworkConfig(_Config):
    """On the network that Ray uses. Gloo would go by the host's name, which is often loopback."""

    @property
    def backend_cls(self) -> type:
        return _NetworkBackend


class _NetworkBackend(_TorchBackend):
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        worker_group.execute(backend_config.preflight)
        worker_group.execute(_use_rays_interface)
        super().on_start(worker_group, backend_config)


def _use_rays_interface() -> None:
    own = ray.util.get_node_ip_address()
    for name, addresses in psutil.net_if_addrs().items():
        if any(address.address == own for address in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", name)
