"""The `consweep` command as a real process, with the Ray processes that it starts."""

import contextlib
import os
import subprocess
import time
import uuid
from pathlib import Path

import psutil

from support import COMMAND

PATIENCE_SECONDS = 1200
REST_FOR_WORK = 8
"""Looking through processes is costly, and the sweep needs the cores."""


def wait_for(condition, what):
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while True:
        began = time.thread_time()
        if found := condition():
            return found
        assert time.monotonic() < give_up_at, f"gave up waiting for {what}"
        time.sleep(min(max(0.1, REST_FOR_WORK * (time.thread_time() - began)), 0.5))


class Driver:
    def __init__(self, *arguments, folder=".", environment=None):
        self._log = Path(folder, f"driver-{uuid.uuid4().hex}.log").absolute()
        self._family = set()
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [COMMAND, *map(str, arguments)],
                cwd=folder,
                env={**os.environ, **(environment or {})},
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        survivors = self.survivors()
        self.process.kill()
        self.process.wait()
        for process in survivors:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()

    @property
    def output(self):
        return self._log.read_text()

    def survivors(self):
        """Every process that the driver was ever seen to have started, and that still runs."""
        with contextlib.suppress(psutil.NoSuchProcess):
            if self.process.poll() is None:
                self._family.update(psutil.Process(self.process.pid).children(recursive=True))
        return [process for process in self._family if _title(process)]

    def titled(self, title):
        return [process for process in self.survivors() if title in _title(process)]

    def until(self, condition, what):
        """Wait, while the driver runs, for `condition` to give something."""

        def check():
            self.survivors()
            assert self.process.poll() is None, f"the driver ended before {what}:\n{self.output}"
            return condition()

        return wait_for(check, what)

    def status(self, meanwhile=lambda: None):
        def has_ended():
            self.survivors()
            meanwhile()
            return self.process.poll() is not None

        wait_for(has_ended, "the driver's end")
        return self.process.returncode

    def succeed(self, meanwhile=lambda: None):
        assert self.status(meanwhile) == 0, self.output


def _title(process):
    """Empty for a process that has ended."""
    with contextlib.suppress(psutil.NoSuchProcess):
        return " ".join(process.cmdline()) if process.is_running() else ""
    return ""
