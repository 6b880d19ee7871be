"""Files, hints and answers survive later commands, and nothing private gets out."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import consweep
from results.storage.store import Store
from training.core.errors import without_passwords

from support import command, run_here

ROWS = 80
SIDES = {"wide": np.arange(ROWS) % 2, "narrow": np.arange(ROWS) // 2 % 2}
NOISE = np.random.default_rng(0).normal(size=(3, ROWS)).round(3)
TABLE = pd.DataFrame(
    {
        "wide": 100 * (10 * SIDES["wide"] + NOISE[0]),
        "a": 9 * SIDES["narrow"] + NOISE[1],
        "b": 9 * SIDES["narrow"] + NOISE[2],
    }
)
SWEEP = {
    "data": {"path": "table.csv", "clusters": 2},
    "methods": {
        "kmeans": {"trials": "all", "search": {"preprocessing": {"choice": ["raw", "robust"]}}}
    },
    "objective": "modularity",
}


def words(side):
    return np.array(["no", "yes"])[SIDES[side]]


def hints_file(side, name="hints.csv", ids=range(ROWS)):
    pd.DataFrame({"id": ids, "label": words(side)})[:12].to_csv(name, index=False)
    return name


@pytest.fixture(autouse=True)
def _table(_work_in_a_scratch_folder):
    TABLE.to_csv("table.csv", index=False)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        TABLE.to_csv("table.csv", index=False)
        run_here(SWEEP, hints=hints_file("wide"), out="out")
    return folder


@pytest.fixture
def _hinted(finished, _table):
    shutil.copytree(finished, ".", dirs_exist_ok=True)


def contents():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


@pytest.mark.usefixtures("_hinted")
@pytest.mark.parametrize("writer", [("predict", "out", "new.csv"), ("query", "out", "predictions")])
def test_out_replaces_only_what_the_same_command_wrote(writer):
    TABLE[:9].to_csv("new.csv", index=False)
    Path("notes.csv").write_text("mine\n")
    before = contents()
    for file in (
        "table.csv",
        "hints.csv",
        "notes.csv",
        "out/predictions/all.parquet",
        "out/trials/x.parquet",
    ):
        assert command(*writer, "--out", file).status == 2
    assert contents() == before
    for file in ("own.csv", "own.parquet", "out/own.csv") * 2:
        assert command(*writer, "--out", file).status == 0
    Path("own.csv").write_text(Path("own.csv").read_text() + "corrected\n")
    assert "did not write it as it is now" in command(*writer, "--out", "own.csv").err


@pytest.mark.usefixtures("_hinted")
def test_predictions_from_elsewhere_are_known_by_their_columns_and_reports_by_their_title():
    for arguments, name in (
        (("predict", "out", "table.csv"), "p.csv"),
        (("report", "out"), "r.html"),
    ):
        command(*arguments, "--out", name)
        shutil.copy(name, f"copied-{name}")
        assert command(*arguments, "--out", f"copied-{name}").status == 0
    for arguments, name in ((("report", "out"), "mine.html"), (("export", "out"), "mine.onnx")):
        Path(name).write_text("mine")
        assert (command(*arguments, "--out", name).status, Path(name).read_text()) == (2, "mine")


def answer_in(out):
    result = consweep.Result(out)
    predicted = consweep.load(out).predict(TABLE)
    shown = command("show", out).out
    return (
        result.predictions[["cluster", "label", "hint"]].to_csv(),
        result.clusters.to_csv(),
        predicted.tolist(),
        [line for line in shown.splitlines() if line.startswith("Hints")],
        len(Store(out).read("report.html")),
    )


@pytest.mark.usefixtures("_hinted")
def test_a_kill_at_any_write_leaves_the_old_answer_or_the_new_one(monkeypatch):
    """The folder is copied before each write and deletion, as a kill then would leave it."""
    pd.DataFrame({"id": range(20), "label": words("narrow")[:20]}).to_csv("other.csv", index=False)
    old, copies = answer_in("out"), []

    def after_a_copy(change):
        def changed(store, name, *content):
            copies.append(shutil.copytree("out", f"killed-{len(copies)}"))
            change(store, name, *content)

        return changed

    with monkeypatch.context() as patch:
        patch.setattr(Store, "write", after_a_copy(Store.write))
        patch.setattr(Store, "delete", after_a_copy(Store.delete))
        run_here(SWEEP, hints="other.csv", out="out")
    new = answer_in("out")
    assert all(one != other for one, other in zip(old[:4:2], new[:4:2], strict=True))
    found = [answer_in(copy) for copy in copies]
    first_new = found.index(new)
    assert found == [old] * first_new + [new] * (len(copies) - first_new)
    for copy, answer in zip(copies, found, strict=True):
        on_disk = pd.read_parquet(f"{copy}/predictions")[["cluster", "label", "hint"]].to_csv()
        assert on_disk == answer[0] or "sweep: finished" not in command("show", copy).out
    for copy, answer in ((copies[first_new - 1], old), (copies[first_new + 2], new)):
        run_here(SWEEP, out=copy)
        assert answer_in(copy)[:4] == answer[:4]
        assert not Path(copy, "answer.pending").exists()


@pytest.mark.usefixtures("_hinted")
def test_hints_stay_until_they_are_dropped():
    before = consweep.Result("out").predictions
    Path("hints.csv").unlink()
    assert run_here(SWEEP, out="out").predictions.equals(before)
    for hints in ("none", None):
        assert run_here(SWEEP, hints=hints, out="out").predictions["hint"].isna().all()


@pytest.mark.parametrize("out", [None, "out"])
def test_a_column_of_hints_never_becomes_a_feature(out):
    TABLE.assign(known=np.where(np.arange(ROWS) < 9, words("wide"), "NA")).to_csv(
        "table.csv", index=False
    )
    first = run_here(SWEEP, hints="known", out=out)
    assert first.predictions["hint"].count() == 9
    second = run_here(SWEEP, hints=hints_file("wide"), out=out)
    again = consweep.retrain(second, out="again", seeds=2, address="none", progress=False)
    assert second.out == first.out
    for result in (second, again):
        assert not result.features["feature"].str.contains("known").any()
        assert result.predictions["hint"].count() == 12


def test_a_further_feature_is_not_ignored_on_resuming():
    run_here(SWEEP, out="out")
    TABLE.assign(more=NOISE[0]).to_csv("table.csv", index=False)
    with pytest.raises(consweep.InputError, match="the data was changed"):
        run_here(SWEEP, out="out")


def test_a_stored_schema_is_applied_whatever_inference_would_say_now(monkeypatch):
    first = run_here(SWEEP, out="out").predictions

    def infer(*arguments):
        raise AssertionError

    monkeypatch.setattr("training.data.tables.roles._Evidence.role", infer)
    assert run_here(SWEEP, out="out").predictions.equals(first)
    assert len(consweep.load("out").predict("table.csv")) == ROWS
    assert "only the ids" not in command("ask", "out", "--out", "asked.csv").out
    consweep.retrain("out", out="again", seeds=2, address="none", progress=False)


@pytest.mark.usefixtures("_hinted")
def test_ask_and_its_file_notice_data_that_was_sorted():
    assert command("ask", "out", "--out", "asked.csv").status == 0
    TABLE.sort_values("a").to_csv("table.csv", index=False)
    assert "sorted or changed" in command("ask", "out", "--data", "table.csv", "--out", "a.csv").err
    assert "sorted or changed" in command("ask", "out", "--out", "b.csv").err
    with pytest.raises(consweep.InputError, match="shows other values for the id"):
        run_here(SWEEP, hints="asked.csv", out="sorted")


@pytest.mark.parametrize(("ids", "kept"), [("travel", 12), ("renumbered", 0), (None, 0)])
def test_retraining_on_sorted_data_keeps_only_hints_whose_samples_it_knows(ids, kept):
    table = TABLE.assign(id=np.arange(ROWS) + 500) if ids else TABLE
    table.to_csv("table.csv", index=False)
    run_here(SWEEP, hints=hints_file("wide", ids=table.get("id", range(ROWS))), out="out")
    order = np.roll(np.arange(ROWS), 1)
    moved = table.iloc[order]
    (moved.assign(id=table["id"].to_numpy()) if ids == "renumbered" else moved).to_csv(
        "new.csv", index=False
    )
    again = consweep.retrain(
        "out", out="again", data="new.csv", seeds=2, address="none", progress=False
    )
    hints = again.predictions["hint"]
    assert hints.count() == (hints == words("wide")[order]).sum() == kept


def test_with_repeated_ids_a_hint_goes_to_the_row_that_was_asked_about():
    TABLE.assign(id=np.arange(ROWS) // 2).to_csv("table.csv", index=False)
    run_here(SWEEP, out="out")
    command("ask", "out", "--out", "asked.csv")
    asked = pd.read_csv("asked.csv")
    asked["label"] = np.where(asked["wide"] > 500, "yes", "no")
    asked.to_csv("asked.csv", index=False)
    hints = run_here(SWEEP, hints="asked.csv", out="out").predictions["hint"]
    assert hints.count() == (hints == words("wide")).sum() == 20
    asked.drop(columns="row").to_csv("asked.csv", index=False)
    with pytest.raises(consweep.InputError, match="occurs more than once"):
        run_here(SWEEP, hints="asked.csv", out="out")


def test_ask_writes_no_formula():
    notes = pd.Categorical(np.array(["=2+2", "@SUM(1)"])[SIDES["wide"]])
    TABLE.assign(**{"=1+1": TABLE["a"], "note": notes}).to_parquet("table.parquet")
    run_here(SWEEP, data="table.parquet", clusters=2, out="out")
    command("ask", "out", "--out", "asked.csv")
    asked = pd.read_csv("asked.csv")
    assert "'=1+1" in asked
    assert set(asked["note"]) == {"'=2+2", "'@SUM(1)"}


def test_rows_that_are_no_samples_are_listed_and_keep_their_place_in_a_prediction():
    frame = TABLE.assign(id=[f"s{n}" for n in range(ROWS)]).reindex(
        [*range(5), -1, *range(5, ROWS)]
    )
    frame = pd.concat([frame, pd.DataFrame([{"id": "Total", **TABLE.sum()}])], ignore_index=True)
    result = run_here(SWEEP, data=frame, clusters=2, out="out")
    assert result.skipped["row"].tolist() == [5, ROWS + 1]
    assert result.predictions["id"].tolist() == frame["id"][result.predictions["row"]].tolist()
    with pytest.warns(UserWarning, match="Total: it sums up others"):
        predicted = consweep.load("out").predict(frame)
    assert np.flatnonzero(predicted == -1).tolist() == [5, ROWS + 1]


@pytest.mark.parametrize(
    "fault",
    [
        {"methods": {"sklearn.cluster:KMeans": {"search": {"n_init": {"choice": ["auto", 5]}}}}},
        {"data": {"path": "table.csv", "clusters": 2, "labels": "absent"}},
        {"data": {"path": "table.csv", "clusters": 2 * ROWS}},
        {"methods": {"kmeans": {"only_for": "images"}}},
    ],
)
def test_check_refuses_what_run_does_and_the_mended_sweep_can_use_the_folder(fault):
    Path("faulty.yaml").write_text(yaml.safe_dump(SWEEP | fault))
    refusal = command("run", "faulty.yaml", "--address", "none", "--out", "out")
    assert refusal.status == 2
    assert command("check", "faulty.yaml").err.splitlines()[-1] == refusal.err.splitlines()[-1]
    assert len(run_here(SWEEP, out="out").predictions) == ROWS


def test_a_run_that_is_refused_after_it_has_begun_to_write_leaves_the_folder_usable(monkeypatch):
    def refuse(*arguments):
        raise consweep.InputError("No trial can start.")

    with monkeypatch.context() as patch, pytest.raises(consweep.InputError, match="No trial"):  # noqa: PT012
        patch.setattr("orchestration.driver.Scheduler", refuse)
        run_here(SWEEP | {"seed": 1, "methods": {"concurl": {}}}, out="out")
    assert Path("out/manifest.json").exists()
    assert run_here(SWEEP, out="out").trials["param_preprocessing"].count() == 2


def test_test_rows_that_chose_the_winner_get_a_caution():
    table = TABLE.assign(kind=words("wide"))
    table[:50].to_csv("table.csv", index=False)
    table[50:].to_csv("held.csv", index=False)
    data = {"path": "table.csv", "labels": "kind", "validation": "held.csv"}
    sweep = {"data": data, "methods": {"score": {"settings": {"epochs": 1}}}}
    run_here(sweep, test="held.csv", trials=1, out="out")
    overrides = {"data.validation": 0.3}
    consweep.retrain(
        "out", out="again", seeds=2, overrides=overrides, address="none", progress=False
    )
    for out in ("out", "again"):
        assert "validation samples, which flatters" in command("show", out).out
        assert "Tested, with a caution" in Path(out, "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("password", ["hunter2", "hun/ter@2", "hun:ter%40"])
def test_no_message_has_a_password(password):
    uri = f"https://bob:{password}@127.0.0.1/data.csv"
    assert without_passwords(f"at {uri}: down") == "at https://bob:***@127.0.0.1/data.csv: down"
    for arguments in (("inspect", uri), ("show", uri), ("check", "auto", "--data", uri)):
        outcome = command(*arguments)
        assert "hun" not in outcome.out + outcome.err


@pytest.mark.parametrize(("set_by_user", "expected"), [(None, "true"), ("false", "false")])
def test_mlflows_telemetry_is_off_before_it_is_imported(set_by_user, expected):
    """A finder stands in for MLflow, so that none of it runs with telemetry on."""
    script = """
import os, sys
class Finder:
    def find_spec(self, name, *rest):
        if name == "mlflow":
            sys.exit(os.environ.get("MLFLOW_DISABLE_TELEMETRY", "unset"))
sys.meta_path.insert(0, Finder())
from orchestration.tracking.mlflow_tracker import MLflow
MLflow(None, "name")
"""
    variables = {k: v for k, v in os.environ.items() if k != "MLFLOW_DISABLE_TELEMETRY"}
    variables |= {"MLFLOW_DISABLE_TELEMETRY": set_by_user} if set_by_user else {}
    ended = subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True)
    assert ended.stderr.decode().strip() == expected
