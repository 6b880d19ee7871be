"""The CPU time of real sweeps, beside that of peers that run the very same trials.

Usage: python benchmarks/overhead.py serial|nested

Each time is that of all processes, from the command to the end of the last trial.
"""

import sys
import tempfile

from auto_data import SHARED
from usage import CONSWEEP, HERE, Usage, followed

DEMO_TRIALS = 10
PRESET_TRIALS = 12
AT_A_TIME = 2


def _cpu_seconds(usage: Usage) -> float:
    return usage.cpu_between(0, usage.trial_ends[-1])


def _sweep(out: str, *arguments: object) -> Usage:
    options = ("--out", out, "--gpus", 0, "--set", f"resources.concurrent={AT_A_TIME}")
    return followed(*CONSWEEP, "run", *arguments, *options)


def against_serial() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as out:
        ours = _sweep(out, "digits", "--trials", DEMO_TRIALS)
        serial = followed(sys.executable, HERE / "serial_peer.py", out, AT_A_TIME)
    return {
        "overhead_vs_serial": _cpu_seconds(ours) / _cpu_seconds(serial),
        "demo_cpu_seconds": _cpu_seconds(ours),
        "serial_cpu_seconds": _cpu_seconds(serial),
    }


def against_nested() -> dict[str, float]:
    """The peer is given our proposals and our pruning, so both reach a score at the same trial."""
    data = ("--data", SHARED / "suite/long_tail/coil20.npz", "--clusters", 20)
    with tempfile.TemporaryDirectory() as out, tempfile.TemporaryDirectory() as scratch:
        ours = _sweep(out, "concurl", *data, "--trials", PRESET_TRIALS)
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
