"""The package as users install it, run from a folder that is not the repository."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest

from support import ROOT


def wheel():
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", "dist", ROOT], check=True)
    return next(Path("dist").glob("*.whl"))


def repository():
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, repository])
def test_an_installed_package_runs_the_demo(source):
    venv.create("env", with_pip=True)
    subprocess.run(["env/bin/pip", "install", "--quiet", "--no-deps", source()], check=True)
    # The dependencies, which take gigabytes, are borrowed; the editable install is not.
    packages = next(Path("env/lib").glob("python*/site-packages")).absolute()
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    where = ["env/bin/python", "-c", "import consweep; print(consweep.__file__)"]
    assert Path(subprocess.check_output(where, text=True)).is_relative_to(packages)
    short = ["--trials", "2", "--set", "epochs=4", "--out", "out"]
    subprocess.run(["env/bin/consweep", "run", "digits", *short], check=True)
    assert len(pd.read_parquet("out/predictions")) == 1797
    assert "1,797 samples fall into" in Path("out/report.html").read_text(encoding="utf-8")
