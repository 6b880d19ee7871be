"""`consweep update`, on a sweep whose data was given in Python and so cannot be read again."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import consweep

from groups import TABLE, check_tree, clusters_of, hints_for, number_of, sweep, trees
from support import blobs, command, run_here

KEPT = ["row", "id", "cluster", "label", "name", "hint", "leaf"]


def week(name, seed, yews=0, rows=100):
    """Yews are a kind that the sweep has not seen. They come last."""
    frame, _ = trees(rows + yews, seed)
    frame.iloc[rows:, :6] = np.random.default_rng(seed).normal(size=(yews, 6)) + 12 * np.eye(6)[5]
    return frame.assign(id=[f"{name}{n}" for n in range(len(frame))])


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    result = sweep(
        clusters=4, hints=hints_for("ash"), out=tmp_path_factory.mktemp("update") / "out"
    )
    consweep.edit(result, "split", number_of(result, "elm"))
    consweep.edit(result, "rename", number_of(result, "fir"), "Abies")
    return result


@pytest.fixture
def old(stored):
    return consweep.Result(shutil.copytree(stored, "old"))


def update(stored, data, out="new"):
    return consweep.update(stored, data, out=out, progress=False)


def files(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def test_old_rows_stay_and_a_new_kind_becomes_a_cluster_that_the_model_knows(old):
    before = files("old")
    pd.concat([week("w", 1, yews=20), TABLE[::-1]]).to_csv("grown.csv", index=False)
    outcome, new = command("update", "old", "grown.csv", "--out", "new"), consweep.Result("new")
    assert files("old") == before
    assert_frame_equal(new.predictions[KEPT][:300], old.predictions[KEPT])
    assert new.clusters.query("is_new")[["cluster", "samples"]].to_numpy().tolist() == [[5, 20]]
    assert new.clusters["title"][5].startswith("size5 > ")
    assert clusters_of(new)[300:].tolist() == [*clusters_of(old)[:100], *[5] * 20]
    assert "120 rows were added to 300" in outcome.out
    check_tree(new)

    later, model = week("x", 2, yews=30), consweep.load(new)
    assert model.predict(later).tolist() == [*clusters_of(old)[:100], *[5] * 30]
    assert model.is_outlier(later)[100:].mean() < 0.3
    found = onnxruntime.InferenceSession(model.to_onnx()).run(
        None, {"input": later.iloc[:, :6].to_numpy("f4")}
    )
    np.testing.assert_array_equal(found[0], model.predict(later))


def test_rows_like_the_old_ones_make_no_cluster_however_one_grows_and_a_stray_is_an_outlier(old):
    frame = week("w", 1, rows=600)
    frame = frame[(frame.index % 5 == 0) | (frame.index < 100)].reset_index(drop=True)
    frame.loc[3, "size5"] = -40
    new = update(old, frame)
    assert not new.clusters["is_new"].any()
    assert new.predictions["outlier"][303]
    assert f"Grew: cluster {number_of(old, 'ash')} (ash)" in command("show", "new").out


def test_the_copy_is_edited_asked_hinted_and_updated_in_turn(old):
    new = update(old, week("w", 1, yews=20))
    consweep.edit(new, "split", 5)
    assert new.clusters["is_new"].sum() == 2
    consweep.edit(new, "undo")
    asked = consweep.ask(new, 12)
    assert "size" in asked["cells"][0]
    hints = hints_for("ash") | {"w100": "yew", "w101": "yew", "t1": "odd one"}
    pd.Series(hints, name="label").rename_axis("id").to_csv("hints.csv")
    assert command("run", "new/sweep.yaml", "--out", "new", "--hints", "hints.csv").status == 0
    labels = new.predictions.set_index("id")["label"]
    assert labels[list(hints)].to_dict() == hints
    assert (set(labels[400:]), set(labels[4:300:5])) == ({"yew"}, {"Abies"})
    check_tree(new)

    newer = update(new, week("x", 2, yews=20), "newer")
    assert not newer.clusters["is_new"].any()
    assert set(newer.predictions["name"][-20:]) == {"yew"}
    assert "takes only --hints" in command("run", "newer/sweep.yaml", "--out", "newer").err


def test_a_label_for_one_row_of_a_named_cluster_takes_no_others(old):
    new = update(old, week("w", 1))
    sweep(clusters=4, hints=hints_for("ash", each=12) | {"w0": "stump"}, out="new")
    assert (new.predictions["label"] == "stump").sum() < 10
    assert new.predictions["label"][300] == "stump"
    check_tree(new)


def changed():
    frame = pd.concat([TABLE, week("w", 1)])
    frame.iloc[7, 0] += 1
    return frame


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (changed(), "1 id(s) have other values than the sweep saw: t7"),
        (pd.concat([TABLE, week("w", 1)]).rename(columns={"size2": "girth"}), "lacks 1 column(s)"),
        (week("w", 1).drop(columns="id"), "has no ids"),
        (TABLE, "no row that the sweep lacks"),
    ],
)
def test_data_that_does_not_fit_is_refused_and_nothing_is_written(old, data, message):
    data.to_csv("new.csv", index=False)
    outcome = command("update", "old", "new.csv", "--out", "new")
    assert (outcome.status, Path("new").exists()) == (2, False)
    assert message in outcome.err


def test_it_writes_over_nothing_and_a_run_on_grown_data_points_to_it(old):
    with pytest.raises(consweep.InputError, match="is not empty"):
        update(old, week("w", 1), "old")
    with pytest.raises(consweep.InputError, match="consweep update"):
        sweep(clusters=4, data=pd.concat([TABLE, week("w", 1)]), out="old")


def test_without_ids_the_grown_array_and_its_new_rows_give_one_result():
    x, more = blobs(150)[0], blobs(30, seed=1)[0]
    old = run_here({"methods": {"kmeans": {}}}, data=x, clusters=3, trials=1)
    grown, added = update(old, np.vstack([x, more]), "grown"), update(old, more, "added")
    assert_frame_equal(grown.predictions, added.predictions)
    assert added.predictions["id"].tolist() == list(map(str, range(180)))
    with pytest.raises(consweep.InputError, match="Give only the new rows"):
        update(old, np.vstack([more, x]))
