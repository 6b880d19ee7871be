"""What Ray and the tables add to the CPU time of the demo's trials."""

import sys
import tempfile

from usage import CONSWEEP, HERE, followed

TRIALS = 10


def _cpu_seconds(*options: object) -> tuple[float, float]:
    """Up to the end of the last trial: of the demo, and of bare loops that repeat its trials."""
    with tempfile.TemporaryDirectory() as out:
        demo = ("run", "digits", "--out", out, "--gpus", 0, "--set", "resources.concurrent=2")
        ours = followed(*CONSWEEP, *demo, *options)
        serial = followed(sys.executable, HERE / "serial_peer.py", out, 2)
    return ours.cpu_between(0, ours.trial_ends[-1]), serial.cpu_between(0, serial.trial_ends[-1])


def against_serial() -> dict[str, float]:
    """Each side's start-up is what it takes for two trials of one epoch, and is subtracted."""
    our_start, serial_start = _cpu_seconds("--trials", 2, "--set", "epochs=1")
    ours, serial = _cpu_seconds("--trials", TRIALS)
    return {
        "overhead_vs_serial": (ours - our_start) / (serial - serial_start),
        "demo_cpu_seconds": ours - our_start,
        "serial_cpu_seconds": serial - serial_start,
        "demo_start_up_cpu_seconds": our_start,
        "serial_start_up_cpu_seconds": serial_start,
    }
