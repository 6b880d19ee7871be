"""How much longer a short sweep takes beside one busy process.

Usage: python benchmarks/busy_machine.py
"""

import subprocess
import sys
import tempfile

from usage import CONSWEEP, followed

SWEEP = ("digits", "--trials", 3, "--gpus", 0, "--set", "epochs=4", "resources.concurrent=1")


def _seconds() -> float:
    with tempfile.TemporaryDirectory() as out:
        return followed(*CONSWEEP, "run", *SWEEP, "--out", out).seconds


def beside_a_busy_process() -> dict[str, float]:
    idle = _seconds()
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            busy = _seconds()
        finally:
            other.kill()
    return {"busy_vs_idle": busy / idle, "idle_seconds": idle}


if __name__ == "__main__":
    print(beside_a_busy_process())
