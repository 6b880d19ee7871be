"""Whole sweeps of the methods, with and without labels."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import consweep

from support import TIMINGS, blobs, command, run_here
from trials import ASSIGNING, UNTRAINED, tiny_settings


def two_views(samples, seed):
    """Side by side. Both show the groups, since PROTOCOL looks for what views share."""
    (first, numbers), (second, _) = (blobs(samples, features=3, seed=seed + n) for n in (0, 1))
    return np.hstack([first, second]), numbers


X, NUMBERS = two_views(150, seed=0)
NEW_X, NEW_NUMBERS = two_views(60, seed=2)
NAMES = np.array(["ash", "=beech", "cedar"])


def entry(method, search=None, **settings):
    return {"settings": tiny_settings(method, **{"epochs": 12, **settings}), "search": search}


def run(out, methods, keys=None, **options):
    sweep = {"methods": methods, "resources": {"concurrent": 1}, **(keys or {})}
    given = {"data": X, "labels": NAMES[NUMBERS], "trials": 1, **options}
    return run_here(sweep, **given, out=out)


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    methods, out = (
        {name: entry(name, epochs=24) for name in ASSIGNING},
        tmp_path_factory.mktemp("all") / "out",
    )
    views = [X[:, :3], X[:, 3:]]
    return run(out, methods, {"grid": {"method": list(ASSIGNING)}}, data=views, clusters=3)


@pytest.mark.parametrize("method", ASSIGNING)
def test_every_method_ends_in_a_model_that_predicts_new_data(compared, method):
    model = consweep.load(compared, f"method={method}")
    predicted = model.predict([NEW_X[:, :3], NEW_X[:, 3:]])
    assert pd.crosstab(predicted, NEW_NUMBERS).max(axis=1).sum() >= 54
    assert compared.predictions.query("grid_method == @method")["row"].tolist() == list(range(150))


# The other methods' models have the layers of ACT's.
@pytest.mark.parametrize("method", ["act", "protocol", "score", "kmeans"])
def test_its_model_is_exported(compared, method):
    choice = f"method={method}"
    assert command("export", compared.out, "--out", "m.onnx", "--condition", choice).status == 0
    (found,) = onnxruntime.InferenceSession("m.onnx").run(["probabilities"], {"input": NEW_X})
    expected = consweep.load(compared, choice).predict_proba([NEW_X[:, :3], NEW_X[:, 3:]])
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_output_says_where_labels_chose_the_winner(compared):
    conditions = json.loads(Path(compared, "manifest.json").read_text())["conditions"]
    label_free = {cell["grid"]["method"] for cell in conditions if not cell["labels_choose"]}
    assert label_free == {"concurl", "protocol", *UNTRAINED}
    shown = command("show", compared.out).out
    assert shown.count("labels chose the winner") == len(conditions) - len(label_free)
    assert shown.count("ranked by validity without labels") == len(label_free)


@pytest.fixture(scope="module")
def classified(tmp_path_factory):
    return classify(tmp_path_factory.mktemp("score") / "out", NAMES[NEW_NUMBERS])


def classify(out, test_labels):
    methods = {"score": entry("score", {"loss": {"choice": ["fl_cf", "supcon", "focal"]}})}
    keys = {"grid": {"imbalance_ratio": [0.2]}, "repeats": 2}
    return run(out, methods, keys, trials=3, test=NEW_X, test_labels=test_labels)


def test_a_classifier_answers_with_labels_and_reports_each_class(classified):
    predictions = classified.predictions
    assert predictions["truth"].value_counts().tolist() == [50, 22, 10]
    assert predictions["split"].value_counts().to_dict() == {"train": 66, "validation": 16}
    assert (predictions["label"] == predictions["truth"]).mean() > 0.95
    assert (predictions["truth"] == NAMES[NUMBERS][predictions["row"]]).all()

    tested = classified.summary.query("split == 'test'").set_index("answer")
    assert set(tested.index) == {"winner", "repeats", "consensus", "model"}
    assert tested["balanced_acc"].min() > 0.85
    assert tested.loc["repeats", "balanced_acc_std"] >= 0
    classes = classified.classes.query("split == 'test' and answer == 'model'")
    assert classes["label"].tolist() == sorted(NAMES)
    assert classes["training_samples"].tolist() == [40, 18, 8]
    assert classes["recall"].mean() == pytest.approx(tested.loc["model", "balanced_acc"])


def test_the_test_labels_choose_nothing(classified):
    again = classify("again", NAMES[np.roll(NEW_NUMBERS, 1)])
    assert again.summary.query("split == 'test'")["acc"].max() < 0.2
    for table in ("trials", "ensemble", "predictions"):
        both = (getattr(sweep, table) for sweep in (classified, again))
        assert_frame_equal(*(rows.drop(columns=TIMINGS, errors="ignore") for rows in both))


def test_predicted_labels_cannot_become_formulas(classified):
    np.save("new.npy", NEW_X)
    assert command("predict", classified.out, "new.npy", "--out", "p.csv").status == 0
    written = pd.read_csv("p.csv")
    assert list(written) == ["id", "label", "confidence", "outlier", "name", "novelty"]
    assert set(written["label"]) == {"ash", "'=beech", "cedar"}
    assert set(consweep.load(classified).predict(NEW_X)) == set(NAMES)


def test_features_are_probed_on_the_test_data_and_on_a_second_data_set():
    other_x, other_labels = blobs(90, clusters=2, seed=2)
    np.savez("other.npz", x=other_x, y=other_labels)
    options = {"test": NEW_X, "test_labels": NAMES[NEW_NUMBERS]}
    search = {"lambda": {"log": [1e-3, 1]}}
    keys = {"data": {"transfer": "other.npz"}}
    result = run("out", {"act": entry("act", search, probe_epochs=200)}, keys, **options)
    winner = result.summary.query("answer == 'winner'").set_index("split")
    assert (winner.loc[["validation", "test", "transfer"], "knn_acc"] > 0.9).all()
    assert winner.loc["transfer", "linear_acc"] > 0.8
    (trial,) = result.trials.to_dict("records")
    assert trial["objective"] == trial["knn_acc"]
    assert json.loads(trial["settings"])["lambda"] == trial["param_lambda"]


def test_an_entry_can_have_a_name_and_a_budget_of_its_own():
    methods = {"control": {"method": "kmeans", "trials": 1}, "kmeans": {}}
    result = run("out", methods, {"grid": {"method": list(methods)}}, trials=2, clusters=3)
    assert result.trials["method"].value_counts().to_dict() == {"control": 1, "kmeans": 2}
