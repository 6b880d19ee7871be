"""What Ray runs in place of a worker: it has the fork server start one, and waits for its end.

Usage: python -I -S ask_for_fork.py SOCKET ARGUMENTS...

It imports only the standard library, so that it starts at once.
"""

import contextlib
import json
import os
import socket
import sys
from pathlib import Path

STANDARD_STREAMS = (0, 1, 2)
STARTED = b"+"
OOM_SCORE = Path("/proc/self/oom_score_adj")
"""Ray raises a worker's, so that Linux kills that and not the driver when memory runs out."""


def main(address: str, *arguments: str) -> None:
    with socket.socket(socket.AF_UNIX) as server, contextlib.suppress(OSError):
        request = {
            "arguments": arguments,
            "variables": dict(os.environ),
            "folder": str(Path.cwd()),
            "oom_score": OOM_SCORE.read_text(),
        }
        server.connect(address)
        socket.send_fds(server, [b"\0"], STANDARD_STREAMS)
        server.sendall(json.dumps(request).encode() + b"\n")
        if server.recv(1) == STARTED:
            server.recv(1)  # It returns when the worker has ended, or has started afresh.
            return
    # There is no fork to be had, so this worker does its own imports.
    os.execv(sys.executable, [sys.executable, *arguments])


if __name__ == "__main__":
    main(*sys.argv[1:])
