"""What Ray and the tables add to the CPU time of the demo's trials."""

import sys
import tempfile

from usage import CONSWEEP, HERE, followed

TRIALS = 8


def against_serial() -> dict[str, float]:
    """Both run one trial at a time on all cores. The first trial warms up, and is not counted."""
    with tempfile.TemporaryDirectory() as out:
        options = ("--trials", TRIALS, "--gpus", 0, "--set", "resources.concurrent=1")
        ours = followed(*CONSWEEP, "run", "digits", "--out", out, *options).cpu_per_trial(1)
        serial = followed(sys.executable, HERE / "serial_peer.py", out).cpu_per_trial(1)
    return {
        "overhead_vs_serial": ours / serial,
        "demo_trial_cpu_seconds": ours,
        "serial_trial_cpu_seconds": serial,
    }
