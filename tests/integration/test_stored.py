"""Sweeps and models that were stored in a released format must open in every later release."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import consweep
from results.storage.manifest import FORMAT_VERSION, Manifest
from results.storage.store import Store
from results.tables.schemas import KEYS
from training.selection.objectives import OBJECTIVES

from support import ROOT, command, run_here

CLUSTERINGS = {"table": "table.csv", "images": "images.npy", "frozen": "images.npy"}
INPUTS = {
    **CLUSTERINGS,
    "views": "table.csv",
    "classifier": "table.csv",
    "rescaled": "images.npy",
    "landmarks": "rings.npy",
}


@pytest.fixture(autouse=True, params=range(1, FORMAT_VERSION + 1))
def version(request, _work_in_a_scratch_folder):
    shutil.copytree(ROOT / f"tests/stored/format-{request.param}", ".", dirs_exist_ok=True)
    return request.param


@pytest.mark.parametrize("name", CLUSTERINGS)
def test_its_tables_open(name, version):
    has_profiles = version > 1  # These sweeps of format 1 are older than the two tables.
    result = consweep.Result(name)
    rows = {table: len(getattr(result, table)) for table in KEYS}
    assert rows.pop("ensemble") >= 1
    assert (rows.pop("tree") > 0) == (version > 2)
    assert rows == {
        "trials": 2,
        "epochs": 40,
        "assignments": 48,
        "predictions": 24,
        "summary": 4,
        "classes": 8 if name == "table" else 0,
        "clusters": 2,
        "contents": 24 if version > 2 else 0,
        "samples": 24 if has_profiles else 0,
        "features": 10 if has_profiles and name == "table" else 0,
        "evidence": 1 if version > 2 else 0,
        "skipped": 0,
    }
    assert "finished" in command("show", name).out


@pytest.mark.parametrize("name", INPUTS)
def test_it_can_be_questioned_and_reported(name):
    result = consweep.Result(name)
    assert consweep.query(name, "SELECT count(*) AS n FROM trials")["n"].item() == 2
    assert result.study().best_value == result.trials["objective"].max()
    assert "Leaderboard" in Path(result.write_report()).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", INPUTS)
def test_its_model_predicts_what_it_did(name):
    found = consweep.load(name).predict_proba(INPUTS[name])
    np.testing.assert_allclose(found, np.load(f"{name}-probabilities.npy"), atol=1e-4)


def test_its_classifier_knows_its_labels():
    assert consweep.load("classifier").predict("table.csv").tolist() == [0, 1] * 12
    assert "labels chose the winner" in command("show", "classifier").out


def test_it_can_be_extended():
    before = consweep.Result("table").trials
    extended = run_here(Path("table/sweep.yaml"), trials=3, out="table")
    assert_frame_equal(extended.trials[:2][before.columns], before)
    assert extended.trials["state"].tolist() == ["complete"] * 3
    assert len(extended.samples) == 24


@pytest.mark.parametrize(
    ("name", "setting", "by_version"),
    [
        ("classifier", "projection", ["plain", "plain", "batch_norm"]),
        ("views", "readout", ["kmeans", "kmeans", "best"]),
        ("table", "readout", ["auto", "auto", "best"]),
    ],
)
def test_it_resumes_with_the_head_the_read_out_and_the_objective_of_its_time(
    name, setting, by_version, version
):
    objective = Manifest.read(Store(name)).conditions[0].objective
    trials = run_here(Path(name, "sweep.yaml"), trials=3, out=name).trials
    assert trials["state"].tolist() == ["complete"] * 3
    assert json.loads(trials["settings"][2])[setting] == by_version[version - 1]
    assert Manifest.read(Store(name)).conditions[0].objective == objective
    assert version > 2 or objective != "validity"


def test_its_trials_are_scored_again_if_the_objective_has_changed(monkeypatch):
    def resume():
        return command("run", "table/sweep.yaml", "--out", "table", "--address", "none")

    before = consweep.Result("table").trials["objective"]
    assert "stored trial(s) again" not in resume().err
    objective = OBJECTIVES[Manifest.read(Store("table")).conditions[0].objective]
    score = objective.score
    monkeypatch.setattr(objective, "score", lambda outcome: score(outcome) / 2)
    assert "Scored 2 stored trial(s) again" in resume().err
    np.testing.assert_allclose(consweep.Result("table").trials["objective"], before / 2, atol=1e-4)


@pytest.mark.parametrize("name", ["table", "frozen"])
def test_it_can_be_renamed_without_its_data_and_that_undone(name):
    before = consweep.Result(name).predictions
    data = shutil.move(INPUTS[name], f"moved-{INPUTS[name]}")
    consweep.edit(name, "rename", 1, "second")
    model, after = consweep.load(name), consweep.Result(name).predictions
    assert model.names.tolist() == [consweep.Result(name).clusters["title"][0], "second"]
    assert after["name"].eq("second").tolist() == (before["cluster"] == 1).tolist()
    expected = np.load(f"{name}-probabilities.npy")
    np.testing.assert_allclose(model.predict_proba(data), expected, atol=1e-4)
    consweep.edit(name, "undo")
    assert_frame_equal(consweep.Result(name).predictions[before.columns], before)
    np.testing.assert_allclose(consweep.load(name).predict_proba(data), expected, atol=1e-4)


def test_an_edit_survives_its_next_run_which_adds_the_estimate():
    consweep.edit("table", "rename", 0, "first")
    result = run_here(Path("table/sweep.yaml"), out="table")
    assert result.clusters["label"][0] == "first"
    assert result.summary["estimated_acc"].notna().sum() == 1
    assert "cluster 2" in consweep.edit("table", "split", "first")
