"""`consweep edit`, on sweeps whose data was given in Python and so cannot be read again."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.metrics import adjusted_rand_score

import consweep
from results.tables.schemas import ANSWER_TABLES

from groups import NAMES, TABLE, TRUTH, check_tree, clusters_of, hints_for, number_of, sweep, trees
from support import command

NEW, NEW_TRUTH = trees(seed=1)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Elms and firs share a cluster."""
    return sweep(clusters=4, labels=TRUTH, out=tmp_path_factory.mktemp("edits") / "out")


@pytest.fixture
def result(stored):
    return consweep.Result(shutil.copytree(stored, "out"))


def resume(**options):
    return sweep(clusters=4, labels=TRUTH, **options)


def tables_of(result):
    return {name: getattr(result, name) for name in ANSWER_TABLES}


def check_is_unchanged(result, tables, probabilities):
    for name, table in tables.items():
        assert_frame_equal(getattr(result, name), table)
    np.testing.assert_array_equal(consweep.load(result).predict_proba(NEW), probabilities)


def files():
    return {file: file.read_bytes() for file in Path("out").rglob("[!.]*") if file.is_file()}


def test_a_name_reaches_the_tables_the_output_the_report_and_predict(result):
    name, number = "=<b>ash</b> [red]", number_of(result, "ash")
    assert "Revision 1: Renamed" in command("edit", "out", "rename", number, name).out
    assert result.predictions["label"].eq(name).tolist() == (TRUTH == "ash").tolist()
    assert result.clusters.set_index("cluster")["label"].dropna().to_dict() == {number: name}
    assert name in command("show", "out").out
    report = Path("out/report.html").read_text(encoding="utf-8")
    assert "=&lt;b&gt;ash&lt;/b&gt;" in report
    assert "<b>ash" not in report
    NEW.to_csv("new.csv", index=False)
    command("predict", "out", "new.csv", "--out", "found.csv")
    assert pd.read_csv("found.csv")["name"].eq(f"'{name}").tolist() == (NEW_TRUTH == "ash").tolist()


def test_a_split_and_a_merge_change_only_their_clusters_and_everything_follows(result):
    before, predicted = clusters_of(result), consweep.load(result).predict(NEW)
    ash, beech, elm = (number_of(result, name) for name in ("ash", "beech", "elm"))
    consweep.edit(result, "split", elm)
    assert adjusted_rand_score(TRUTH, clusters_of(result)) > 0.98
    assert (clusters_of(result) == before)[before != elm].all()
    assert result.summary.set_index("answer").loc["consensus", "acc"] > 0.98
    telling = result.features[result.features["cluster"] == number_of(result, "fir")]
    assert telling.iloc[0][["feature", "mean"]].tolist() == ["size4", pytest.approx(9, abs=0.5)]

    consweep.edit(result, "merge", beech, ash)
    consweep.edit(result, "rename", beech, "broadleaf")
    merged = np.char.replace(NEW_TRUTH, "ash", "beech")
    model, sizes = consweep.load(result), result.clusters.set_index("cluster")["samples"]
    assert sizes.to_dict() == pd.Series(clusters_of(result)).value_counts().to_dict()
    assert (ash in sizes, sizes[beech]) == (False, 120)
    assert adjusted_rand_score(merged, model.predict(NEW)) > 0.97
    assert (model.predict(NEW) == predicted)[NEW_TRUTH == "cedar"].all()
    examples = result.samples.dropna(subset="example").merge(result.predictions, on="row")
    assert set(examples["cluster"]) == set(sizes.index) == set(result.features["cluster"])

    assert command("export", "out", "--out", "model.onnx").status == 0
    session = onnxruntime.InferenceSession("model.onnx")
    found = session.run(None, {"input": NEW.drop(columns="id").to_numpy(np.float32)})
    np.testing.assert_array_equal(found[0], model.predict(NEW))
    np.testing.assert_allclose(found[1], model.predict_proba(NEW), atol=1e-4)
    names = json.loads(session.get_modelmeta().custom_metadata_map["names"])
    assert names == {str(beech): "broadleaf"}
    check_tree(result)


def test_each_edit_and_each_run_with_new_hints_is_undone_exactly(result):
    steps = [
        lambda: consweep.edit(result, "split", number_of(result, "elm")),
        lambda: resume(hints=hints_for("ash", "beech")),
        lambda: consweep.edit(result, "merge", "ash", "beech"),
    ]
    states = []
    for step in steps:
        states.append((tables_of(result), consweep.load(result).predict_proba(NEW)))
        step()
    for number, state in reversed(list(enumerate(states, 1))):
        assert f"Undid revision {number}" in consweep.edit(result, "undo")
        check_is_unchanged(result, *state)
    assert resume().predictions["hint"].isna().all()


def test_edits_survive_resuming_more_trials_and_hints(result):
    consweep.edit(result, "split", number_of(result, "elm"))
    consweep.edit(result, "merge", number_of(result, "ash"), number_of(result, "beech"))
    consweep.edit(result, "rename", number_of(result, "cedar"), "Cedrus")
    edited, state = (
        clusters_of(result),
        (tables_of(result), consweep.load(result).predict_proba(NEW)),
    )
    check_is_unchanged(resume(), *state)
    assert len(resume(trials=3).trials) == 3
    np.testing.assert_array_equal(clusters_of(result), edited)
    resume(trials=3, hints=hints_for("ash", "elm"))
    np.testing.assert_array_equal(clusters_of(result), edited)
    names = result.predictions.groupby(TRUTH)["label"].first().fillna("")
    assert names.tolist() == ["ash", "ash", "Cedrus", "elm", ""]


def test_hints_survive_edits(result):
    hints = {row: name.replace("fir", "elm") for row, name in hints_for(*NAMES).items()}
    resume(hints=hints)
    consweep.edit(result, "rename", "ash", "Fraxinus")
    assert "4 hinted rows of the new part(s) kept the name" in consweep.edit(result, "split", "elm")
    before = clusters_of(result)
    predictions = resume(hints=hints | {"t100": "ash"}).predictions
    assert (clusters_of(result) == before).mean() > 0.99
    assert predictions["label"][[0, 100, 3, 4]].tolist() == ["Fraxinus"] * 2 + ["elm"] * 2


def test_giving_a_cluster_anothers_name_merges_them(result):
    consweep.edit(result, "rename", 1, "same")
    assert "Merged" in consweep.edit(result, "rename", 2, "Same")
    assert result.clusters["cluster"].tolist() == [0, 1, 3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rename 9 x", "There is no cluster '9'. There are: 0, 1, 2, 3"),
        ("rename 0 NA", "cannot be a name"),
        ("rename 0 two words", "needs quotes"),
        ("merge 1 1", "at least two different"),
        ("merge 0 1 2 3", "only one cluster"),
        ("split 0 --into 99", "at most"),
        ("split 0 --into 1", "at least two parts"),
        ("merge 0 1 --into 2", "Give it as"),
        ("splt 0", "Did you mean 'split'"),
        ("undo", "nothing to undo"),
    ],
)
def test_a_bad_edit_is_refused_and_changes_nothing(result, arguments, message):
    before, outcome = files(), command("edit", "out", *arguments.split())
    assert (outcome.status, files()) == (2, before)
    assert message in outcome.err


def test_a_row_with_two_hints_is_refused_and_changes_nothing(result):
    before = files()
    with pytest.raises(consweep.InputError, match="'t1' has two different labels"):
        resume(hints=pd.DataFrame({"id": ["t1", "t1"], "label": ["ash", "elm"]}))
    assert files() == before


def test_in_a_grid_only_the_chosen_condition_changes():
    result = sweep(clusters=None, trials=1, overrides={"grid.clusters": [4, 5]})
    assert "--condition" in command("edit", "out", "merge", 0, 1).err
    consweep.edit(result, "merge", 0, 1, condition="clusters=5")
    assert result.predictions.groupby("condition")["cluster"].unique().map(sorted).tolist() == [
        [0, 1, 2, 3],
        [0, 2, 3, 4],
    ]
    assert len(result.predictions) == 2 * len(TABLE)


def test_names_come_back_whole_from_a_file_that_was_asked_and_saved_again(result):
    for number, name in enumerate(["1", "2", "-ve", "=x"]):
        consweep.edit(result, "rename", number, name)
    command("ask", "out", "--rows", 8, "--out", "asked.csv")
    asked = pd.read_csv("asked.csv", dtype=str)
    asked["label"] = asked["guess"].replace({"1": "1.0", "2": "2.0"})
    asked.to_csv("asked.csv", index=False)
    assert resume(hints="asked.csv").clusters["label"].tolist() == ["1", "2", "-ve", "=x"]


def test_one_correction_keeps_the_earlier_hints_and_every_number(result):
    before = clusters_of(resume(hints=hints_for("ash", "beech", "cedar", "elm")))
    assert np.flatnonzero(clusters_of(resume(hints={"t100": "beech"})) != before).tolist() == [100]


def test_a_file_from_before_a_swap_of_names_is_read_one_way(result):
    resume(hints=hints_for("ash", "beech"))
    for old, new in (("ash", "spare"), ("beech", "ash"), ("spare", "beech")):
        consweep.edit(result, "rename", old, new)
    labels = resume(hints=hints_for("ash", "beech", each=8)).predictions["label"]
    assert set(labels[TRUTH == "ash"]) == {"beech"}


def test_a_hint_follows_a_merged_clusters_number_and_an_unknown_one_is_refused(result):
    consweep.edit(result, "merge", "cluster 1", 2)
    with pytest.raises(consweep.InputError, match="'cluster 9', but there is no such cluster"):
        resume(hints={"t3": "cluster 9"})
    assert clusters_of(resume(hints={"t3": "cluster 2"}))[3] == 1
