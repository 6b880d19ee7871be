"""The CPU time of real sweeps, beside that of peers that run the very same trials.

Usage: python benchmarks/overhead.py serial|nested

Each time is that of all processes, from the command to the end of the last trial.
"""

import contextlib
import multiprocessing
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import pandas as pd
import psutil

from orchestration.environment import variables

from auto_data import SHARED
from usage import CONSWEEP, HERE, Usage, followed

DEMO_TRIALS = 10
PRESET_TRIALS = 12
AT_A_TIME = 2


def _cpu_seconds(usage: Usage) -> float:
    return usage.cpu_between(0, usage.trial_ends[-1])


def _sweep(out: object, at_a_time: int, *arguments: object) -> Usage:
    options = ("--out", out, "--gpus", 0, "--set", f"resources.concurrent={at_a_time}")
    return followed(*CONSWEEP, "run", *arguments, *options)


def _taking_turns(side: int, measure: Callable[..., Usage], *arguments: object) -> Usage:
    """The sides swap cores each second. One core of a shared machine can be a third slower."""
    own = psutil.Process()
    cores = own.cpu_affinity()[:2]

    def swap() -> None:
        while True:
            time.sleep(1 - time.time() % 1)
            core = cores[(round(time.time()) + side) % len(cores)]
            for member in own.children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    member.cpu_affinity([core])

    threading.Thread(target=swap, daemon=True).start()
    return measure(*arguments)


def against_serial() -> dict[str, float]:
    """The two run side by side, since a shared machine's speed drifts by more than they differ.

    A first run gives the loop its trials. One at a time, the second run has the same ones.
    """
    demo = (1, "digits", "--trials", DEMO_TRIALS)
    with (
        tempfile.TemporaryDirectory() as first,
        tempfile.TemporaryDirectory() as second,
        variables(OMP_NUM_THREADS="1"),
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool,
    ):
        _sweep(first, *demo)
        peer = (sys.executable, HERE / "serial_peer.py", first)
        again = pool.submit(_taking_turns, 0, _sweep, second, *demo)
        serial = pool.submit(_taking_turns, 1, followed, *peer).result()
        ours = again.result()
        work = (pd.read_parquet(f"{out}/trials")[["settings", "epochs"]] for out in (first, second))
        pd.testing.assert_frame_equal(*work)
    return {
        "overhead_vs_serial": _cpu_seconds(ours) / _cpu_seconds(serial),
        "demo_cpu_seconds": _cpu_seconds(ours),
        "serial_cpu_seconds": _cpu_seconds(serial),
    }


def against_nested() -> dict[str, float]:
    """The peer is given our proposals and our pruning, so both reach a score at the same trial."""
    data = ("--data", SHARED / "suite/long_tail/coil20.npz", "--clusters", 20)
    with (
        tempfile.TemporaryDirectory() as out,
        tempfile.TemporaryDirectory() as scratch,
        variables(OMP_NUM_THREADS="1"),
    ):
        ours = _sweep(out, AT_A_TIME, "concurl", *data, "--trials", PRESET_TRIALS)
        peer = (sys.executable, HERE / "nested_peer.py", "stored", out, AT_A_TIME, scratch)
        nested = followed(*peer)
    return {
        "compute_vs_nested": _cpu_seconds(nested) / _cpu_seconds(ours),
        "preset_cpu_seconds": _cpu_seconds(ours),
        "nested_cpu_seconds": _cpu_seconds(nested),
        "wall_time_vs_nested": nested.trial_ends[-1] / ours.trial_ends[-1],
    }


if __name__ == "__main__":
    print({"serial": against_serial, "nested": against_nested}[sys.argv[1]]())
