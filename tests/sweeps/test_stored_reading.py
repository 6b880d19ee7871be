"""The first release stored these sweeps of files that today's rules read differently.

The table has a key, prices, mixed case, a region NA, Unix time, text and a total. The pictures are
16-bit colour TIFFs, and their encoder's processor crops.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import consweep

from support import ROOT, command, read, run_here

INPUTS = {"table": "table.csv", "pictures": "tiffs"}


@pytest.fixture(autouse=True)
def _stored(_work_in_a_scratch_folder):
    shutil.copytree(ROOT / "tests/stored/untidy-1", ".", dirs_exist_ok=True)


@pytest.mark.parametrize(("name", "data"), INPUTS.items())
def test_it_predicts_and_resumes_as_it_was_read_then(name, data):
    assert not np.array_equal(read(data).x, read(data, rules=1).x)
    expected = np.load(f"{name}-probabilities.npy")
    np.testing.assert_allclose(consweep.load(name).predict_proba(data), expected, atol=1e-4)
    for trials in (2, 3):
        result = run_here(Path(name, "sweep.yaml"), data=data, trials=trials, out=name)
        assert result.trials["state"].tolist() == ["complete"] * trials
    assert len(result.predictions) == len(consweep.load(name).predict(data)) == len(expected)


def test_its_rows_can_still_be_asked_for():
    assert command("ask", "table", "--data", "table.csv", "--out", "asked.csv").status == 0
