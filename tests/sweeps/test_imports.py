"""A circle of imports shows only when a program happens to enter it at the wrong module."""

import subprocess
import sys

from support import ROOT

PROGRAM = """
import importlib, pathlib, sys

PACKAGES = ("consweep", "orchestration", "results", "search_spaces", "training")
root = pathlib.Path(sys.argv[1])
for file in (file for package in PACKAGES for file in (root / package).rglob("*.py")):
    for loaded in [name for name in sys.modules if name.split(".")[0] in PACKAGES]:
        del sys.modules[loaded]
    name = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    print(importlib.import_module(name).__name__)
"""


def test_any_module_can_be_the_first_that_is_imported():
    done = subprocess.run([sys.executable, "-c", PROGRAM, ROOT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "consweep.plugin" in done.stdout.split()
