"""SQL over stored sweeps, the manual's recipes, and sweeps as Optuna studies."""

import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from wsgiref.util import setup_testing_defaults

import optuna
import optuna_dashboard
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import consweep
from results.tables.schemas import KEYS

from support import COMMAND, ROOT, blobs, command, run_here, tiny_sweep

STORED = ROOT / "tests/stored/format-1"
TABLE = STORED / "table"
RECIPES = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "docs/query.md").read_text(), re.DOTALL)


def test_python_gets_the_tables_own_rows():
    found = consweep.query(consweep.Result(TABLE), "SELECT * EXCLUDE (sweep) FROM assignments")
    expected = pd.read_parquet(TABLE / "assignments")
    assert_frame_equal(found.sort_values(["trial", "row"], ignore_index=True), expected)


def test_sweeps_are_united_by_column_name_and_each_counts_once():
    shutil.copytree(TABLE, "it's *one*")
    shutil.copytree(STORED / "classifier", "two")
    sql = "SELECT sweep, count(*), count(loss_byol) FROM trials GROUP BY ALL ORDER BY ALL"
    found = consweep.query(["it's *one*", "two/", "./two"], sql)
    assert found.to_numpy().tolist() == [["it's *one*", 2, 2], ["two", 2, 0]]
    assert "param_strength" in command("query", "two", "it's *one*").out


@pytest.mark.parametrize(
    "arguments",
    [[TABLE, "trials"], ["FROM trials", TABLE], [TABLE, "-- all = every one\nFROM trials"]],
)
def test_sql_is_taken_as_people_give_it(arguments):
    assert command("query", *arguments).out == command("query", TABLE, "FROM trials").out != ""


def test_show_tables_lists_only_the_sweeps_tables():
    assert sorted(consweep.query(TABLE, "SHOW TABLES")["name"]) == sorted([*KEYS, "differences"])


def test_a_wide_table_in_a_terminal_leaves_out_its_empty_columns():
    shown = command("query", TABLE, "FROM summary", "--format", "table").out
    assert "agreement" in shown
    assert "_std" not in shown


def test_without_sql_it_lists_tables_and_columns():
    assert "class_recall" in command("query", TABLE).out
    listed = pd.DataFrame(json.loads(command("query", TABLE, "--format", "json").out))
    assert listed["table"].unique().tolist() == [*KEYS, "differences"]
    assert_frame_equal(listed, consweep.query(TABLE))


@pytest.mark.parametrize("ending", ["csv", "json", "parquet"])
def test_every_format_holds_the_same_in_a_file_and_in_a_pipe(ending):
    sql = "SELECT trial, objective, state, 'größe' AS word FROM trials"
    assert command("query", TABLE, sql, "--out", f"a.{ending}").status == 0
    piped = subprocess.check_output([COMMAND, "query", TABLE, sql, "--format", ending])
    assert piped == Path(f"a.{ending}").read_bytes()
    found = getattr(pd, f"read_{ending}")(io.BytesIO(piped))
    assert_frame_equal(found, consweep.query(TABLE, sql), check_dtype=False)


def test_text_in_a_csv_cannot_become_a_formula():
    sql = """SELECT '=1+1' AS "=a", '@b'::ENUM('@b'), '-c'::BLOB, ' +d', ['=e'], -2.5, '-3'"""
    header, row = csv.reader(io.StringIO(command("query", TABLE, sql).out))
    assert header[0] == "'=a"
    assert row[:4] == ["'=1+1", "'@b", "'-c", "' +d"]
    assert row[4].startswith("[")
    assert row[5:] == ["-2.5", "-3"]


def test_json_is_valid_whatever_the_types():
    sql = """SELECT ['nan'::DOUBLE] AS a, sum(trial) AS b, 'x'::BLOB AS c, DATE '2020-01-02' AS d,
             1 AS e, 2 AS e FROM trials"""
    found = json.loads(command("query", TABLE, sql, "--format", "json").out)
    assert list(found[0].values()) == [[None], 1, "eA==", "2020-01-02", 1, 2]
    assert json.loads(command("query", TABLE, "FROM skipped", "--format", "json").out) == []


def test_text_cannot_steer_the_terminal():
    shown = command("query", TABLE, "SELECT chr(27) || '[2J' || chr(155) AS a", "--format", "table")
    assert "[2J" in shown.out
    assert not {"\x1b", "\x9b"} & set(shown.out)


def test_a_reader_that_stops_early_causes_no_noise():
    pipeline = '"$0" query "$1" "FROM range(1000000)" | head -1'
    done = subprocess.run(["sh", "-c", pipeline, COMMAND, TABLE], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ('"range"\n', "")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([TABLE, "SELECT weigth FROM ensemble"], ["weigth", "trial, weight, objective, agreement"]),
        ([TABLE, "SELECT * FROM trails"], ["trails", "Tables: trials, epochs"]),
        ([TABLE, "SELEC 1"], ["syntax error"]),
        ([TABLE, "SELECT state::INT FROM trials", "--out", "a.csv"], ["'complete'"]),
        ([TABLE, "FROM trials", "--out", "a.xlsx"], ["must end in .csv"]),
        ([TABLE, "FROM trials", "--out", "a.csv", "--format", "json"], ["does not match"]),
        (["FROM trials"], ["Name at least one sweep"]),
        (["my run"], ["my run is not a sweep"]),
        (["a.csv", "FROM trials"], ["it is a file"]),
        ([TABLE, "FROM trials", "--fromat", "csv"], ["--fromat"]),
    ],
)
def test_a_mistake_gets_a_short_message_and_loses_nothing(arguments, said):
    Path("a.csv").write_text("mine")
    outcome = command("query", *arguments)
    assert (outcome.status, outcome.out, Path("a.csv").read_text()) == (2, "", "mine")
    assert all(text in outcome.err for text in said)
    assert len(outcome.err.splitlines()) < 14


def run_recipe(language, code, sweep):
    Path("runs").symlink_to(Path(sweep.out).parent)
    environment = {**os.environ, "PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}"}
    program = ["sh" if language == "sh" else sys.executable, "-c", code]
    return subprocess.check_output(program, env=environment, encoding="utf-8")


@pytest.mark.parametrize("number", range(9))
def test_the_manuals_recipes_give_what_they_promise(number, grid_sweep):
    assert len(RECIPES) == 9
    language, code = RECIPES[number]
    printed = run_recipe(language, code, grid_sweep)
    winners = grid_sweep.summary.query("answer == 'winner'")["trial"].tolist()
    least_sure = grid_sweep.predictions.query("condition == 0")["confidence"].nsmallest(20)
    checks = [
        lambda found: found["trial"].tolist() == winners,
        lambda found: found.shape == (2, 3) and found.notna().all(axis=None),
        lambda found: found.shape == (2, 3) and found["0.5"].str.contains("±").all(),
        lambda found: found["trial"].nunique() == 6 and found["epoch"].max() == 8,
        lambda found: found["confidence"].tolist() == pytest.approx(least_sure.tolist()),
        lambda text: "kmeans" in text and "confidence" in text,
        lambda text: [int(line.split()[-1]) for line in text.splitlines()[1:]] == winners,
        lambda text: "20 rows" in text,
        lambda text: "projection_dim" in text and Path("sweeps.db").exists(),
    ]
    assert checks[number](pd.read_csv(io.StringIO(printed)) if language == "sh" else printed)


@pytest.fixture(scope="module")
def competing(tmp_path_factory):
    search = {
        "learning_rate": {"log": [1e-4, 1e-2]},
        "transform": {"choice": ["projection", "diagonal"]},
        "projection_dim": {"log": [2, 16], "when": {"transform": "projection"}},
        "restarts": {"int": [1, 2]},
    }
    sweep = tiny_sweep(search=search)
    own = {"components": {"choice": [None, 2]}, "restarts": {"int": [3, 4]}}
    sweep["methods"]["kmeans"] = {"trials": 4, "search": own}
    out = tmp_path_factory.mktemp("competing") / "out"
    return run_here(sweep, data=blobs()[0], trials=10, out=out)


def test_a_study_has_the_sweeps_trials_and_winner(competing):
    study, trials = competing.study(), competing.trials
    states = trials["state"].mask(trials["collapsed"], "fail")
    assert [trial.state.name.lower() for trial in study.trials] == states.tolist()
    winner = competing.summary.query("answer == 'winner'")["trial"].item()
    assert study.best_trial.user_attrs["trial"] == winner
    assert {trial.params["components"] for trial in study.trials[:4]} == {None, 2}
    assert {trial.params["kmeans.restarts"] for trial in study.trials[:4]} == {3, 4}
    for trial in study.trials[4:]:
        assert ("projection_dim" in trial.params) == (trial.params["transform"] == "projection")
        assert trial.intermediate_values[trial.last_step] == trials["objective"][trial.number]


@pytest.mark.parametrize(
    "plot", ["optimization_history", "intermediate_values", "slice", "param_importances", "contour"]
)
def test_optunas_plots_work_on_it(plot, grid_sweep):
    assert getattr(optuna.visualization, f"plot_{plot}")(grid_sweep.study(0)).data


def test_a_grid_needs_a_condition_for_its_study(grid_sweep):
    with pytest.raises(consweep.InputError, match="has a grid"):
        grid_sweep.study()
    assert len(grid_sweep.study("method=concurl,imbalance_ratio=1").trials) == 4


def test_the_dashboard_serves_it_and_a_second_export_doubles_nothing(competing, grid_sweep):
    for result in (competing, grid_sweep, competing):
        result.study(0, storage="sqlite:///sweeps.db")
    request = {"PATH_INFO": "/api/studies/1"}
    setup_testing_defaults(request)
    served = optuna_dashboard.wsgi("sqlite:///sweeps.db")(request, lambda *_: None)
    assert len(json.loads(b"".join(served))["trials"]) == 10
    assert len(optuna.get_all_study_names("sqlite:///sweeps.db")) == 2
