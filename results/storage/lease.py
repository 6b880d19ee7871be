"""Lets one driver at a time write to a sweep.

On one machine, a file lock excludes other processes. Between machines, a heartbeat in the store
does. On a bucket that is a conditional write, so two drivers cannot both take it.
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
from pydantic import BaseModel, ValidationError

from results.storage import layout
from results.storage.conditional_writes import versioned_file
from results.storage.store import OutputError, Store

HEARTBEAT_SECONDS = 10.0
SILENT_SECONDS = 120.0


class Holder(BaseModel):
    """lease.json: the driver that holds the sweep, and its latest heartbeat."""

    token: str
    host: str
    pid: int
    heartbeat: float

    @classmethod
    def read(cls, store: Store) -> "Holder | None":
        try:
            return cls.parse(store.read(layout.LEASE))
        except FileNotFoundError:
            return None

    @classmethod
    def parse(cls, content: bytes) -> "Holder | None":
        """None for a damaged lease. A live driver would have written it whole."""
        try:
            return cls.model_validate_json(content)
        except ValidationError:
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
    """Wait for a lost driver's lease to expire. Raise OutputError if its heartbeat goes on."""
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
            self._file = versioned_file(self._store, layout.LEASE)
            holder, version = self._read()
            if holder and not holder.is_here and holder.seconds_to_expiry > 0:
                raise self._in_use(holder)
            if not self._beat(version):
                # A request that was sent twice is refused the second time, though it has won.
                holder, _ = self._read()
                if not holder or holder.token != self._token:
                    raise self._in_use(holder)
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

    def _read(self) -> tuple[Holder | None, str | None]:
        content, version = self._file.read()
        return Holder.parse(content), version

    def _beat(self, version: str | None) -> bool:
        holder = Holder(
            token=self._token, host=socket.gethostname(), pid=os.getpid(), heartbeat=time.time()
        )
        return self._file.replace(holder.model_dump_json().encode(), version)

    def _keep_beating(self) -> None:
        while not self._released.wait(self._heartbeat_seconds):
            with contextlib.suppress(OSError):  # The next beat may find the storage back.
                holder, version = self._read()
                if holder and holder.token != self._token:
                    self._usurper = holder
                    return
                self._beat(version)

    def _in_use(self, holder: Holder | None) -> OutputError:
        message = f"{self._store.location} is in use by another driver"
        if holder:
            message += f" (process {holder.pid} on {holder.host})"
        if holder and not holder.is_here:
            wait = holder.seconds_to_expiry
            return OutputError(f"{message}. If that one has died, try again in {wait:.0f} seconds.")
        return OutputError(f"{message}. Stop that one first, or choose another --out.")
