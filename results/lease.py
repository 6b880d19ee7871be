"""Lets one driver at a time write to a sweep.

A lock that the operating system frees settles it between processes of one machine, at once and
without races. A heartbeat in the store settles it between machines.
"""

import contextlib
import hashlib
import os
import socket
import tempfile
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from types import TracebackType

import psutil
from filelock import FileLock, Timeout
from pydantic import BaseModel

from results import layout
from results.store import OutputError, Store

HEARTBEAT_SECONDS = 10.0
SILENT_SECONDS = 120.0


class Holder(BaseModel):
    token: str
    host: str
    pid: int
    heartbeat: float

    @classmethod
    def read(cls, store: Store) -> "Holder | None":
        try:
            return cls.model_validate(store.read_json(layout.LEASE))
        except FileNotFoundError:
            return None

    @property
    def is_here(self) -> bool:
        return self.host == socket.gethostname()

    @property
    def seconds_to_expiry(self) -> float:
        return self.heartbeat + SILENT_SECONDS - time.time()

    @property
    def seems_alive(self) -> bool:
        return self.seconds_to_expiry > 0 and (not self.is_here or psutil.pid_exists(self.pid))


def wait_for_dead_holder(store: Store, waiting: Callable[[str], None]) -> None:
    """Sit out the lease of a driver that was lost with its machine. One that lives is refused."""
    first = holder = Holder.read(store)
    while holder and holder.seems_alive:
        if holder != first:
            raise OutputError(
                f"{store.location} is in use by another driver (process {holder.pid} on "
                f"{holder.host}). Stop that one first, or choose another --out."
            )
        waiting(f"Making sure that the driver on {holder.host} is gone, for up to two minutes")
        time.sleep(1)
        holder = Holder.read(store)


class Lease:
    """A context that holds the sweep, or raises OutputError if another driver does."""

    def __init__(self, store: Store, heartbeat_seconds: float = HEARTBEAT_SECONDS) -> None:
        self._store = store
        self._heartbeat_seconds = heartbeat_seconds
        self._token = uuid.uuid4().hex
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._keep_beating, daemon=True)
        self._usurper: Holder | None = None

    def __enter__(self) -> "Lease":
        with contextlib.ExitStack() as undo:
            try:
                undo.enter_context(FileLock(self._lock_path(), timeout=0))
            except Timeout:
                raise self._in_use(Holder.read(self._store)) from None
            holder = Holder.read(self._store)
            if holder and not holder.is_here and holder.seconds_to_expiry > 0:
                raise self._in_use(holder)
            self._beat()
            self._unlock = undo.pop_all()
        self._heart.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._released.set()
        self._heart.join()
        with self._unlock:
            holder = Holder.read(self._store)
            if holder and holder.token == self._token:
                self._store.delete(layout.LEASE)

    def check(self) -> None:
        """Raise if another machine took over, as it may when this one sleeps for minutes."""
        if self._usurper:
            raise OutputError(
                f"A driver on {self._usurper.host} has taken over {self._store.location}, "
                "so this one stops."
            )

    def _lock_path(self) -> Path:
        if self._store.is_local:
            return Path(self._store.path(layout.LOCK))
        name = hashlib.sha256(self._store.path().encode()).hexdigest()[:16]
        return Path(tempfile.gettempdir(), f"consweep-{name}.lock")

    def _beat(self) -> None:
        holder = Holder(
            token=self._token, host=socket.gethostname(), pid=os.getpid(), heartbeat=time.time()
        )
        self._store.write_json(layout.LEASE, holder.model_dump())

    def _keep_beating(self) -> None:
        while not self._released.wait(self._heartbeat_seconds):
            with contextlib.suppress(OSError):  # The next beat may find the storage back.
                holder = Holder.read(self._store)
                if holder and holder.token != self._token:
                    self._usurper = holder
                    return
                self._beat()

    def _in_use(self, holder: Holder | None) -> OutputError:
        message = f"{self._store.location} is in use by another driver"
        if holder:
            message += f" (process {holder.pid} on {holder.host})"
        if holder and not holder.is_here:
            wait = holder.seconds_to_expiry
            return OutputError(f"{message}. If that one has died, try again in {wait:.0f} seconds.")
        return OutputError(f"{message}. Stop that one first, or choose another --out.")
