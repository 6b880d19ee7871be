"""Reaches a cluster's dashboard through SSH, so that no other port need be open."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from training.core.errors import InputError

OPENING_SECONDS = 180.0
LINES_SHOWN = 6


@contextlib.contextmanager
def tunnel(cluster_file: Path) -> Iterator[str]:
    """Yield the dashboard's URL. Ray's own command knows each provider's head, user and key."""
    port = _free_port()
    ray_command = [sys.executable, "-m", "ray.scripts.scripts"]
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        forwarding = subprocess.Popen(
            [*ray_command, "dashboard", f"--port={port}", str(cluster_file.absolute())],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            if not _opens(port, forwarding):
                log.seek(0)
                said = [line.strip() for line in log if line.strip()][-LINES_SHOWN:]
                problem = f"Cannot reach the head of {cluster_file}. Has `ray up` run? Ray said:"
                raise InputError("\n  ".join([problem, *said]))
            yield f"http://127.0.0.1:{port}"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(forwarding.pid, signal.SIGTERM)
            forwarding.wait()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _opens(port: int, forwarding: subprocess.Popen[bytes]) -> bool:
    give_up_at = time.monotonic() + OPENING_SECONDS
    while forwarding.poll() is None and time.monotonic() < give_up_at:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
            return True
        time.sleep(0.2)
    return False
