"""Starts a private Ray's workers as forks of one process that has done the imports.

A worker then starts in a fraction of a second, and the workers share the libraries' memory.
"""

import contextlib
import gc
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import numpy as np

from orchestration.cluster import ask_for_fork, ray_internals

CAN_FORK = sys.platform == "linux"
"""On macOS, the system's own libraries do not survive a fork."""

_command: list[str] = []
"""What asks the running server for a fork. It is empty while there is none."""


def asking_command() -> list[str]:
    """What takes the place of `python` in the command that starts a worker. It may be empty."""
    return list(_command)


@contextlib.contextmanager
def fork_server(*, from_this_process: bool = False) -> Iterator[None]:
    """Keep a server running, unless one is already.

    `from_this_process` saves importing everything again. It is only for a process that has done
    nothing but import, since a fork loses the threads of OpenMP, gRPC and CUDA.
    """
    if _command or not CAN_FORK:
        yield
        return
    with contextlib.ExitStack() as stack:
        # Only this user can enter the folder.
        address = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="consweep-")), "fork")
        with socket.socket(socket.AF_UNIX) as listener:
            if _listens(listener, address):
                stack.enter_context(_forked(listener) if from_this_process else _spawned(listener))
                _command.extend([sys.executable, "-I", "-S", ask_for_fork.__file__, str(address)])
                stack.callback(_command.clear)
        yield


def _listens(listener: socket.socket, address: Path) -> bool:
    if listener.fileno() in ask_for_fork.STANDARD_STREAMS:  # That stream was closed.
        return False
    try:
        listener.bind(str(address))
    except OSError:  # The temporary folder's path is too long for a socket.
        return False
    listener.listen(socket.SOMAXCONN)
    return True


@contextlib.contextmanager
def _forked(listener: socket.socket) -> Iterator[None]:
    _import_for_workers()
    lifeline, held = os.pipe()
    if not (server := os.fork()):
        try:
            os.close(held)
            os.dup2(lifeline, 0)
            _serve(listener)
        finally:
            os._exit(1)
    os.close(lifeline)
    try:
        yield
    finally:
        os.close(held)
        with contextlib.suppress(OSError):  # With SIGCHLD ignored, there is none to wait for.
            os.kill(server, signal.SIGKILL)
            os.waitpid(server, 0)


@contextlib.contextmanager
def _spawned(listener: socket.socket) -> Iterator[None]:
    path = [folder for folder in sys.path if isinstance(folder, str)]
    start = (
        f"import sys; sys.path[:] = {path!r}; "
        "import consweep._packages as packages; packages.begin_own_process(); "
        f"import {__name__} as server; server.main({listener.fileno()})"
    )
    with subprocess.Popen(
        [sys.executable, "-c", start],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=[listener.fileno()],
        start_new_session=True,
    ) as server:
        try:
            yield
        finally:
            server.kill()


def main(descriptor: int) -> None:
    _import_for_workers()
    _serve(socket.socket(fileno=descriptor))


def _import_for_workers() -> None:
    import_module("orchestration.execution.trainable")
    gc.freeze()  # Or the collector would write to each object, and so copy the shared pages.


def _serve(listener: socket.socket) -> NoReturn:
    """Until the driver, which holds the other end of standard input, is gone."""
    # Ray's processes all block this one: Ctrl-C is for the driver, which stops them in order.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    ray_internals.set_title("consweep fork server")
    while 0 not in select.select([0, listener.fileno()], [], [])[0]:
        with listener.accept()[0] as asker:
            if not os.fork():
                listener.close()
                _become_worker(asker)
    os._exit(0)


def _become_worker(asker: socket.socket) -> NoReturn:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.setpgid(0, 0)  # Ray ends a worker's own children by their group.
        streams = ask_for_fork.STANDARD_STREAMS
        for sent, stream in zip(socket.recv_fds(asker, 1, len(streams))[1], streams, strict=True):
            os.dup2(sent, stream)
            os.close(sent)
        # The driver's may have been redirected, or may hold text that is still to be written.
        sys.stdout, sys.stderr = (os.fdopen(stream, "w", closefd=False) for stream in (1, 2))
        request = json.loads(asker.makefile().readline())
        os.environ.clear()
        os.environ.update(request["variables"])
        os.chdir(request["folder"])
        with contextlib.suppress(OSError):  # A sandbox may forbid it.
            ask_for_fork.OOM_SCORE.write_text(request["oom_score"])
        threading.Thread(target=_end_with, args=[asker], daemon=True).start()
        asker.sendall(ask_for_fork.STARTED)
        np.random.seed()  # noqa: NPY002
        ray_internals.run_worker(request["arguments"])
    except SystemExit:
        pass
    except BaseException:
        traceback.print_exc()
    os._exit(0)


def _end_with(asker: socket.socket) -> NoReturn:
    """Ray takes the asker for the worker until that has registered, and may kill it."""
    with contextlib.suppress(OSError):
        asker.recv(1)
    os._exit(1)
