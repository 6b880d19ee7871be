import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import consweep

from support import COMMAND, ROOT

SCRIPT = """
import numpy as np, torch, consweep
from consweep.plugin import Method, TrainingSettings, build_encoder

class Settings(TrainingSettings):
    pull: float = 1.0

class Shrink(Method):
    Settings = Settings

    def __init__(self, settings, problem):
        super().__init__(settings, problem)
        self.encoder = build_encoder(settings, problem)

    def forward(self, batch, moment):
        return {"loss": self.settings.pull * self.encoder(batch.views[0]).square().mean()}

entry = {"method": "__main__:Shrink", "settings": {"epochs": 2, "pull": 2}}
data = np.random.default_rng(0).normal(size=(40, 3))
consweep.run({"methods": {"mine": entry}}, data=data, clusters=2, trials=1, out="out")
"""


def run(*arguments, **environment):
    return subprocess.run(
        arguments, capture_output=True, text=True, env={**os.environ, **environment}
    )


def test_the_example_reaches_two_workers_and_its_model_asks_before_running_its_code():
    shutil.copytree(ROOT / "examples/plugin", "project")
    short = ["project/sweep.yaml", "--trials", "1", "--set", "epochs=8", "--out", "out"]
    outcome = run(COMMAND, "run", *short, "--workers", "2")
    assert outcome.returncode == 0, outcome.stderr
    (trial,) = pd.read_parquet("out/trials").to_dict("records")
    assert (trial["method"], trial["state"]) == ("vicreg", "complete")
    assert trial["acc"] > 0.4
    assert trial["loss_covariance"] > 0

    with pytest.raises(consweep.InputError, match=r"no module 'my_method'.*out/plugins"):
        consweep.load("out")
    predicted = run(COMMAND, "predict", "out", "digits", "--out", "p.csv", PYTHONPATH="out/plugins")
    assert predicted.returncode == 0, predicted.stderr

    code = Path("project/my_method.py")
    code.write_text(code.read_text().replace("invariance + too_flat", "too_flat"))
    assert "the plug-in code was changed" in run(COMMAND, "run", *short).stderr


def test_a_class_from_a_script_reaches_the_workers():
    Path("script.py").write_text(SCRIPT)
    outcome = run(sys.executable, "script.py")
    assert outcome.returncode == 0, outcome.stderr
    assert pd.read_parquet("out/trials")["state"].tolist() == ["complete"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("1 / 0", r"ZeroDivisionError.*line 1"),
        ("import torch\nclass Net(torch.nn.Linear): ...", "built from the shape of a sample"),
        ("import torch\nclass Net(torch.nn.Identity): ...", r"must return \(samples, features\)"),
    ],
)
def test_a_broken_encoder_is_refused_before_ray_starts(code, message):
    Path("broken_encoder.py").write_text(code)
    with pytest.raises(consweep.InputError, match=message):
        consweep.run("digits", overrides={"encoder": "broken_encoder:Net"}, progress=False)
    sys.modules.pop("broken_encoder", None)
