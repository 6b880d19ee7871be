"""`trial`, `retrain` and `ablate`."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_rel

import consweep
from results.tables.findings import as_latex
from results.tables.score_tables import TextTable

from browser import draw_every_chart, opened, prints_whole
from support import COMMAND, ROOT, blobs, command, run_here, tiny_sweep
from trials import noise_images, tiny_settings

X, LABELS = blobs()
X += np.random.default_rng(1).normal(scale=1.5, size=X.shape).astype(np.float32)
HERE = {"address": "none", "progress": False}
SEARCH = {
    "transform": {"choice": ["diagonal"]},
    "projection_dim": {"choice": [2, 4], "when": {"transform": "projection"}},
    "w_consensus": {"log": [0.25, 4]},
}


@pytest.fixture(autouse=True)
def _one_core(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("searched")
    np.savez(folder / "x.npz", x=X, y=LABELS)
    return run_here(tiny_sweep(folder / "x.npz", search=SEARCH), out=folder / "out")


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def test_a_trial_is_repeated_exactly_and_nothing_is_written(searched):
    before, epochs = contents(searched), searched.epochs.query("trial == 1")
    again = consweep.trial(searched, 1, progress=False)
    np.testing.assert_allclose(again[["loss", "objective"]], epochs[["loss", "objective"]], 1e-4)
    assert contents(searched) == before
    assert "It has: 0, 1, 2" in command("trial", searched.out, 7).err
    with pytest.raises(consweep.InputError, match="The data is not what trial 1 saw"):
        consweep.trial(searched, 1, data=X[::-1], progress=False)


def test_a_failure_on_a_ray_worker_keeps_its_traceback_and_the_debugger_stops_there():
    shutil.copy(ROOT / "tests/faulty_method.py", "faulty.py")
    np.save("x.npy", X)
    entry = {"method": "faulty:Faulty", "settings": {"fault": "raise"}}
    sweep = tiny_sweep("x.npy", methods={"mine": entry}, objective="modularity")
    place = r"ValueError: as it was told to \(faulty.py, line 27, in forward\)"
    with pytest.raises(consweep.SweepFailed, match=place):
        run_here(sweep, trials=1, address=None, out="out")
    line = 'raise ValueError("as it was told to")'
    assert line in consweep.Result("out").trials["traceback"][0]
    with opened("out/report.html") as page:
        page.get_by_text("trial 0", exact=True).click()
        assert line in page.locator("pre").inner_text()
    debugger = [COMMAND, "trial", "out", "0", "--pdb"]
    done = subprocess.run(debugger, input="p samples.shape\nq\n", capture_output=True, text=True)
    assert (done.returncode, "torch.Size([120, 6])" in done.stdout) == (1, True)


def test_retraining_gives_the_mean_and_spread_of_fresh_seeds_an_ensemble_and_a_model(searched):
    new_x, new_labels = blobs(60, seed=3)
    given = {"overrides": {"epochs": 3}, "test": new_x, "test_labels": new_labels, **HERE}
    consweep.retrain(searched, seeds=2, out="new", **given)
    result = consweep.retrain(searched, seeds=5, out="new", **given)
    trials, winner = result.trials, searched.trials.nlargest(1, "objective")
    expected = json.loads(winner["settings"].item()) | {"epochs": 3}
    assert [json.loads(text) for text in trials["settings"]] == [expected] * 5
    assert len({*trials["seed"], *searched.trials["seed"]}) == 8
    summary = result.summary.set_index(["split", "answer"])
    found = summary.loc[("train", "repeats"), ["acc", "acc_std"]].tolist()
    assert found == pytest.approx([trials["acc"].mean(), trials["acc"].std()])
    assert summary["acc"]["test", "repeats"] > 0.5
    assert len(result.ensemble) > 1
    assert len(consweep.load("new").predict(new_x)) == 60


def test_a_classifier_of_a_grid_is_retrained_with_its_own_cell():
    grid = {"loss": ["cross_entropy", "supcon"]}
    sweep = {"methods": {"score": {"settings": tiny_settings("score")}}, "grid": grid}
    given = {"data": X, "labels": LABELS}
    run_here(sweep, **given, trials=1, out="out")
    with pytest.raises(consweep.InputError, match="Choose a condition"):
        consweep.retrain("out", out="new", **given, **HERE)
    with pytest.raises(consweep.InputError, match="Give it again, as `data`"):
        consweep.retrain("out", condition=1, out="new", **HERE)
    result = consweep.retrain("out", condition="loss=supcon", seeds=2, out="new", **given, **HERE)
    assert {json.loads(text)["loss"] for text in result.trials["settings"]} == {"supcon"}
    assert result.summary.query("answer == 'repeats'")["split"].tolist() == ["train", "validation"]


def test_a_winner_that_trained_on_raw_photos_is_retrained_so(monkeypatch):
    np.save("photos.npy", noise_images(12, 8, 8, 3))
    sweep = tiny_sweep("photos.npy", methods={"kmeans": {}}, objective="modularity")
    with monkeypatch.context() as then:
        then.setattr("orchestration.inputs.encoders.DEFAULT_PRETRAINED", "nobody/nothing")
        run_here(sweep, trials=1, out="out")
    trials = consweep.retrain("out", seeds=2, out="new", **HERE).trials
    assert json.loads(trials["settings"][0])["encoder"] == "resnet18"
    with pytest.raises(consweep.InputError, match="trains nothing, so it ignores epochs"):
        consweep.ablate("out", "epochs", [1, 2], out="other", **HERE)


def test_a_stored_sweep_of_format_1_is_retrained_with_the_read_out_of_its_time():
    shutil.copytree(ROOT / "tests/stored/format-1", ".", dirs_exist_ok=True)
    trials = consweep.retrain("views", seeds=2, out="new", **HERE).trials
    assert json.loads(trials["settings"][0])["readout"] == "kmeans"


def test_an_ablation_pairs_its_seeds_and_gives_students_intervals(searched):
    result = consweep.ablate(searched, "learning_rate", [1e-6, 0.01], seeds=4, out="new", **HERE)
    scores = result.trials.pivot(index="seed", columns="grid_learning_rate", values="acc")
    assert scores.shape == (4, 2)
    own, low = result.differences.query("score == 'ACC'").to_dict("records")
    assert (own["value"], low["value"]) == ("0.01", "1e-06")
    interval = ttest_rel(scores[1e-6], scores[0.01]).confidence_interval()
    assert (low["low"], low["high"]) == pytest.approx(interval)
    assert low["high"] < 0
    assert Path("new/differences.tex").read_text().count(r"\\") == 3
    with opened("new/report.html") as page:
        assert "Paired differences" in draw_every_chart(page)
        said = page.locator(".verdict").first.inner_text()
        page.locator("#data-1").scroll_into_view_if_needed()
        assert page.locator(".condition-choice").bounding_box()["y"] == 0
        assert prints_whole(page)
    assert "ACC differs clearly, against learning_rate=0.01, at 1e-06" in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["epochs"], "as in epochs=10,20"),
        (["epoch=1,2"], "Did you mean 'epochs'"),
        (["epochs=0,2"], "0 is not allowed"),
        (["epochs=8"], "epochs is 8 already"),
        (["epochs=1,2", "--seeds", "1"], "a spread takes at least 2"),
        (["projection_dim=2,4"], "has no effect on trial"),
    ],
)
def test_a_wrong_ablation_is_refused_before_anything_runs(searched, arguments, message):
    outcome = command("ablate", searched.out, *arguments, "--out", "new", "--address", "none")
    assert (outcome.status, message in " ".join(outcome.err.split())) == (2, True), outcome.err
    assert not Path("new").exists()


def test_text_stays_text_in_latex():
    written = as_latex(TextTable(["a_b", "c"], [[r"\input{x} 5%", "1 ± 2"]]))
    assert r"a\_b & c \\" in written
    assert r"\textbackslash{}input\{x\} 5\% & 1 $\pm$ 2 \\" in written
