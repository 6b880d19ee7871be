"""Hints make the answer: what they may change, and what they may not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import consweep

from groups import NAMES, TABLE, TRUTH, clusters_of, hints_for, number_of, sweep, trees
from support import command, run_here


def test_more_names_than_clusters_raise_their_number_and_the_others_keep_theirs():
    before = clusters_of(sweep(clusters=4))
    result = sweep(clusters=4, hints=hints_for(*NAMES))
    assert (result.predictions["label"] == TRUTH).mean() > 0.98
    assert sorted(result.clusters["label"]) == list(NAMES)
    assert (clusters_of(result) == before)[np.isin(TRUTH, NAMES[:3])].all()
    assert "4 clusters became 5" in command("show", "out").out
    new, truth = trees(seed=1)
    model = consweep.load(result)
    assert (model.names[model.predict(new)] == truth).mean() > 0.97


def test_two_clusters_with_one_name_become_one():
    hints = {row: name.replace("fir", "ash") for row, name in hints_for(*NAMES).items()}
    result = sweep(hints=hints)
    assert sorted(result.clusters["samples"]) == [60, 60, 60, 120]


def test_a_cluster_without_hints_stays_and_one_stray_label_does_not_take_it():
    result = sweep(hints=hints_for("ash", "beech", "elm") | {"t2": "ash"})
    labels = result.predictions["label"]
    assert labels[2] == "ash"
    assert labels[np.isin(TRUTH, ["cedar", "fir"])].notna().sum() == 1
    assert adjusted_rand_score(TRUTH, clusters_of(result)) > 0.98
    assert result.predictions["suggested"].dropna().to_dict() == {2: number_of(result, "cedar")}


def test_a_mistaken_hint_holds_for_its_row_and_is_listed():
    result = sweep(hints=hints_for(*NAMES, each=6) | {"t100": "beech"})
    assert np.flatnonzero(result.predictions["label"] != TRUTH).tolist() == [100]
    assert "Check 1 hint: t100 is 'beech' but looks like 'ash'" in command("show", "out").out


def halves(rows, seed):
    """No gap marks the border, and a tenth of the labels are noise."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 4))
    return x, np.where((x[:, 0] + x[:, 1] > 0) ^ (random.random(rows) < 0.1), "high", "low")


def test_many_hints_give_a_classifier_whose_estimate_and_confidence_hold():
    (new, new_truth), errors = halves(2000, 9), []
    for x, truth in (halves(800, seed) for seed in range(3)):
        hints = dict(enumerate(truth[:200]))
        result = run_here({"methods": {"kmeans": {}}}, data=x, clusters=2, trials=2, hints=hints)
        accuracy, model = (result.predictions["label"] == truth)[200:].mean(), consweep.load(result)
        summary = result.summary.set_index("answer").loc["consensus"]
        assert accuracy > 0.78
        assert summary["estimated_from"] == "hints"
        assert 0.03 < summary["estimated_acc_high"] - summary["estimated_acc_low"] < 0.15
        on_new = (model.names[model.predict(new)] == new_truth).mean()
        confidence = model.predict_proba(new).max(axis=1).mean()
        errors.append([summary["estimated_acc"] - accuracy, confidence - on_new])
    assert (abs(np.mean(errors, axis=0)) < 0.06).all()


def test_corrections_stick_and_do_not_turn_the_answer_around():
    x, truth = halves(600, 0)

    def labels(hints):
        options = {"data": x, "clusters": 2, "trials": 2, "out": "out"}
        return run_here({"methods": {"kmeans": {}}}, hints=hints, **options).predictions["label"]

    before = labels(dict(enumerate(truth[:20])))
    wrong = np.flatnonzero(before != truth)[:30]
    after = labels(dict(zip(wrong, truth[wrong], strict=True)))
    assert (after == truth)[[*wrong, *range(20)]].all()
    assert (after == truth).mean() > (before == truth).mean()


@pytest.mark.parametrize("form", ["frame", "series by id", "series by index", "whole series"])
def test_hints_come_in_any_of_pythons_forms(form):
    by_id = pd.Series(hints_for("ash", "elm"))
    by_index = pd.Series(TRUTH).where(TABLE["id"].isin(by_id.index))
    hints, data = {
        "frame": (pd.DataFrame({"id": by_id.index, "label": by_id.to_numpy()}), TABLE),
        "series by id": (by_id, TABLE),
        "series by index": (by_index.dropna(), TABLE.drop(columns="id")),
        "whole series": (by_index, TABLE),
    }[form]
    found = sweep(hints=hints, data=data, trials=1).predictions["hint"]
    assert found.dropna().to_dict() == by_index.dropna().to_dict()


def test_ask_covers_every_group_first_and_then_turns_to_the_doubtful_rows():
    asked = consweep.ask(sweep(clusters=4), 10, data=TABLE)
    assert asked["guess"].str.startswith("cluster ").all()
    asked["label"] = TRUTH[asked["id"].str[1:].astype(int)]
    assert set(asked["label"]) == set(NAMES)
    result = sweep(clusters=4, hints=asked)
    again = consweep.ask(result, 5, data=TABLE)
    assert again["label"].notna().tolist() == [False] * 5 + [True] * 10
    assert again["confidence"][:3].max() <= result.predictions["confidence"].quantile(0.3) + 0.005
    assert set(again["guess"]) <= set(NAMES)


def test_a_hint_may_cite_a_cluster_by_its_number():
    first = sweep()
    before, number = clusters_of(first), number_of(first, "ash")
    after = clusters_of(sweep(hints={"t1": f"Cluster {number}"}))
    assert np.flatnonzero(after != before).tolist() == [1]
    assert after[1] == number
