"""The first release stored these sweeps of files that are read differently today.

The table has a key, prices, mixed case, a region NA, Unix time, text and a total. The pictures are
16-bit colour TIFFs, and their encoder's processor crops.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import consweep
from orchestration.earlier import stored_schema
from results.storage.manifest import Manifest
from results.storage.store import Store

from support import ROOT, command, read, run_here

INPUTS = {"table": "table.csv", "pictures": "tiffs"}


@pytest.fixture(autouse=True)
def _stored(_work_in_a_scratch_folder):
    shutil.copytree(ROOT / "tests/stored/untidy-1", ".", dirs_exist_ok=True)


@pytest.mark.parametrize(("name", "data"), INPUTS.items())
def test_it_predicts_and_resumes_as_it_was_read_then(name, data):
    then = stored_schema(Store(name), Manifest.read(Store(name)), 0)
    assert not np.array_equal(read(data).x, read(data, schema=then).x)
    expected = np.load(f"{name}-probabilities.npy")
    np.testing.assert_allclose(consweep.load(name).predict_proba(data), expected, atol=1e-4)
    for trials in (2, 3):
        result = run_here(Path(name, "sweep.yaml"), data=data, trials=trials, out=name)
        assert result.trials["state"].tolist() == ["complete"] * trials
    assert len(result.predictions) == len(consweep.load(name).predict(data)) == len(expected)


def test_one_under_runs_does_not_decide_how_other_data_is_read():
    shutil.copytree("table", "runs/sweep-00000000")
    sweep = yaml.safe_load(Path("table/sweep.yaml").read_text())
    prices = pd.DataFrame({"price": [f"${1000 + 37 * n**2:,}" for n in range(60)]})
    prices.assign(cost=prices["price"][::-1].to_numpy()).to_csv("prices.csv", index=False)
    Path("sweep.yaml").write_text(yaml.safe_dump(sweep))
    assert len(run_here("sweep.yaml", data="prices.csv", trials=1).predictions) == 60


def test_its_rows_can_still_be_asked_for():
    assert command("ask", "table", "--data", "table.csv", "--out", "asked.csv").status == 0
