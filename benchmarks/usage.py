"""Runs a command, and follows the CPU time and the memory of all the processes that it starts."""

import contextlib
import re
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil

HERE = Path(__file__).resolve().parent
CONSWEEP = (sys.executable, "-m", "consweep")
LOOK_SECONDS = 0.25
LOOKS_PER_MEMORY = 4


@dataclass
class Usage:
    """Times are seconds since the command began."""

    lines: list[tuple[float, str]] = field(default_factory=list)
    cpu: list[tuple[float, float, float]] = field(default_factory=lambda: [(0.0, 0.0, 0.0)])
    """At each look: the time, the CPU time of all processes, and that of the command's own."""

    peak_bytes: int = 0
    """The sum of proportional set sizes, in which shared memory counts once."""

    @property
    def seconds(self) -> float:
        return self.cpu[-1][0]

    @property
    def trial_ends(self) -> list[float]:
        return self.times_of(r"Trial \d+ (complete|pruned)")

    def times_of(self, pattern: str) -> list[float]:
        return [at for at, line in self.lines if re.match(pattern, line)]

    def cpu_between(self, start: float, end: float, *, own: bool = False) -> float:
        times, of_all, of_own = zip(*self.cpu, strict=True)
        return float(np.diff(np.interp([start, end], times, of_own if own else of_all))[0])

    def cpu_per_trial(self, first: int, last: int | None = None) -> float:
        """Of the trials that ended after the first `first`, up to the `last`."""
        ends = self.trial_ends[first - 1 : last]
        return self.cpu_between(ends[0], ends[-1]) / (len(ends) - 1)


def followed(*command: object, memory: bool = False, until: str | None = None) -> Usage:
    """With `until`, the command is ended at its first line that matches."""
    usage, began = Usage(), time.monotonic()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )

    def read() -> None:
        for line in process.stdout or ():
            usage.lines.append((time.monotonic() - began, line.rstrip()))
            if until and re.match(until, line):
                process.terminate()

    reader = threading.Thread(target=read)
    reader.start()
    # Ray does not wait for its workers, so the time of one that has ended is known only from here.
    own = psutil.Process(process.pid)
    spent, started = {own: 0.0}, set()
    while process.poll() is None:
        family = psutil.Process().children(recursive=True)
        with contextlib.suppress(psutil.Error):
            started.update(own.children(recursive=True))
        for member in family:
            with contextlib.suppress(psutil.Error):
                spent[member] = sum(member.cpu_times()[:2])
        usage.cpu.append((time.monotonic() - began, sum(spent.values()), spent[own]))
        if memory and len(usage.cpu) % LOOKS_PER_MEMORY == 0:
            usage.peak_bytes = max(usage.peak_bytes, sum(map(_memory_of, family)))
        time.sleep(LOOK_SECONDS)
    for member in started:  # A controller of Ray Train's can outlive the nested peer.
        with contextlib.suppress(psutil.Error):
            member.kill()
    reader.join()
    if process.returncode and not (until and usage.times_of(until)):
        output = "\n".join(line for _, line in usage.lines[-30:])
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{output}")
    return usage


def _memory_of(process: psutil.Process) -> int:
    with contextlib.suppress(psutil.Error):
        return process.memory_full_info().pss
    return 0
