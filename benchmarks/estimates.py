"""`check --estimate` beside the run itself, for the shipped presets.

Usage: python benchmarks/estimates.py [PRESET ...]
"""

import json
import subprocess
import sys
import tempfile

from auto_data import FILES, SHARED
from usage import CONSWEEP, followed

DATA = {
    "digits": {},
    "auto": {"data": str(SHARED / "suite/long_tail/coil20.npz"), "clusters": 20},
    "concurl": {"data": str(SHARED / FILES["mfeat, long tail"]), "clusters": 10},
    "act": {"data": str(SHARED / FILES["CIFAR-10 features, long tail"]), "clusters": 10},
    "protocol": {"data": str(SHARED / FILES["mfeat, long tail"]), "clusters": 10},
    "score": {"data": str(SHARED / FILES["CIFAR-10 features, long tail"]), "clusters": 10},
}
_ESTIMATE = """
import consweep, json, sys
found = consweep.estimate(sys.argv[1], progress=False, **json.loads(sys.argv[2]))
print(json.dumps([found.seconds, found.memory_bytes]))
"""


def compare(preset: str) -> None:
    """The estimate has a new process, as a user's has."""
    asking = (sys.executable, "-c", _ESTIMATE, preset, json.dumps(DATA[preset]))
    seconds, memory = json.loads(subprocess.check_output(asking).splitlines()[-1])
    options = [word for name, value in DATA[preset].items() for word in (f"--{name}", value)]
    with tempfile.TemporaryDirectory() as out:
        usage = followed(*CONSWEEP, "run", preset, *options, "--out", out, memory=True)
    print(
        f"{preset}: {seconds:.0f} s and {memory / 1e9:.1f} GB estimated, "
        f"{usage.seconds:.0f} s and {usage.peak_bytes / 1e9:.1f} GB taken",
        flush=True,
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or DATA:
        compare(name)
