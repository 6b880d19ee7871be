"""A sweep's folder may come from anyone, so opening its model imports nothing from it."""

import shutil
import sys
from pathlib import Path

import pytest
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import consweep
from training.core import plugins

from support import blobs, command, run_here, tiny_sweep

ENCODER = """
import pathlib, torch
pathlib.Path({marker!r}).touch()

class Net(torch.nn.Linear):
    def __init__(self, shape):
        super().__init__(shape[0], 4)
"""


def forget_the_module():
    for name in ("own_net", "sweep", "sweep.own_net"):
        sys.modules.pop(name, None)
        plugins._sources.pop(name, None)


@pytest.fixture
def marker():
    """The file that importing the encoder's module makes. Only the sweep has that module now."""
    marker = Path("imported").absolute()
    Path("own_net.py").write_text(ENCODER.format(marker=str(marker)))
    sweep = tiny_sweep(settings={"encoder": "own_net:Net", "epochs": 1})
    run_here(sweep, data=blobs()[0], trials=1, out="sweep")
    Path("own_net.py").rename("sweep/own_net.py")
    forget_the_module()
    marker.unlink()
    yield marker
    forget_the_module()


def name_in_the_model(reference):
    file = "sweep/models/condition-0.safetensors"
    with safe_open(file, "pt") as model:
        described = model.metadata()["consweep"].replace("own_net:Net", reference)
    save_file({k: v.clone() for k, v in load_file(file).items()}, file, {"consweep": described})


@pytest.mark.parametrize(
    ("folder", "out", "reference", "message"),
    [
        ("sweep", ".", "own_net:Net", "unless PYTHONPATH names it"),
        ("sweep/plugins", "..", "own_net:Net", "unless PYTHONPATH names it"),
        (".", "sweep", "sweep.own_net:Net", "is in a stored sweep's folder"),
        ("sweep", ".", "unittest.__main__:Net", "would run it as a program"),
    ],
)
def test_opening_a_model_runs_no_code_that_came_with_it(
    marker, monkeypatch, folder, out, reference, message
):
    name_in_the_model(reference)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", ["", *sys.path])  # As in a notebook.
    with pytest.raises(consweep.InputError, match=message):
        consweep.load(out)
    assert not marker.exists()


def test_nor_does_checking_its_sweep_file(marker):
    assert command("check", "sweep/sweep.yaml").status == 2
    assert not marker.exists()


def test_a_folder_on_the_path_is_trusted(marker, monkeypatch):
    monkeypatch.syspath_prepend("sweep/plugins")
    assert consweep.load("sweep").predict(blobs()[0]).shape == (120,)


def test_a_plug_in_in_the_users_own_project_is_found(marker):
    shutil.copy("sweep/own_net.py", "own_net.py")
    assert consweep.load("sweep").predict(blobs()[0]).shape == (120,)
