"""Outliers, and new data that is unlike the training data."""

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import normalize

import consweep
from training.answer.caveats import has_dependent_columns

from support import blobs, command, run_here, tiny_sweep


def table(seed):
    frame = pd.DataFrame(blobs(300, seed=seed)[0]).add_prefix("size")
    return frame.assign(town=np.array(["Aba", "Bor"])[np.arange(300) % 2])


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    frame = table(0)
    frame.loc[7, ["size3", "size4"]] = 15
    sweep = tiny_sweep(methods={"kmeans": {}})
    return run_here(sweep, data=frame, trials=1, out=tmp_path_factory.mktemp("doubts") / "out")


def test_a_row_far_from_every_cluster_is_an_outlier_in_training_and_later(result):
    flagged = np.flatnonzero(result.predictions["outlier"])
    assert 7 in flagged
    assert len(flagged) <= 4
    new = table(1)
    new.loc[3, "size5"] = -20
    new.to_csv("new.csv", index=False)
    done = command("predict", result.out, "new.csv", "--out", "found.csv")
    assert "unlike" not in done.out + done.err
    found = pd.read_csv("found.csv")["outlier"]
    assert found[3]
    assert found.sum() <= 6
    np.testing.assert_array_equal(consweep.load(result).is_outlier(new), found)


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_a_column_in_another_unit_is_named(result, factor):
    new = table(1)
    new["size1"] *= factor
    with pytest.warns(UserWarning, match="unlike the training data's in 'size1'"):
        consweep.load(result).predict(new)


def test_a_column_with_many_unseen_categories_is_named(result):
    new = table(1)
    new.loc[:150, "town"] = "Cuz"
    with pytest.warns(UserWarning, match="'town'.*'Cuz'"):
        consweep.load(result).predict(new)


def clustered(x, clusters=2):
    """Return the result, and what `show` says."""
    result = run_here({"methods": {"kmeans": {}}}, data=x, clusters=clusters, trials=3)
    return result, command("show", result.out).out


def test_a_clump_of_identical_bad_readings_is_outliers():
    x = np.vstack([blobs(300)[0], np.full((12, 6), 99)])
    result, _ = clustered(x, 4)
    assert result.predictions["outlier"][300:].all()
    assert result.predictions["novelty"][300:].min() > 99


def test_novelty_finds_a_new_topic_among_embeddings():
    random = np.random.default_rng(0)
    topics = random.normal(size=(4, 96))

    def embeddings(kinds):
        return normalize(topics[kinds] + 1.2 * random.normal(size=(len(kinds), 96)))

    model = consweep.load(clustered(embeddings(np.arange(450) % 3), 3)[0])
    known, new = embeddings(np.arange(600) % 3), embeddings(np.full(60, 3))
    assert 40 < np.median(model.novelty(known)) < 60
    assert model.is_outlier(known).mean() <= 0.05
    assert model.is_outlier(new).mean() > 0.9


def test_clear_groups_are_rated_high_with_a_range():
    result, shown = clustered(2 * blobs(300)[0], 3)
    row = result.summary.set_index("answer").loc["consensus"]
    assert 0.8 <= row["estimated_acc_low"] < row["estimated_acc"] < row["estimated_acc_high"] <= 1
    assert "Trust: High" in shown
    assert "labels would halve the range" in shown


def test_clusters_that_repeat_a_random_category_say_so():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.random((400, 3))).add_prefix("x")
    frame = frame.assign(sex=random.choice(["f", "m"], 400))
    sweep = {"methods": {"kmeans": {"settings": {"preprocessing": "range"}}}}
    alone = run_here(sweep, data=frame, clusters=2, trials=2)
    assert pd.crosstab(alone.predictions["cluster"], frame["sex"]).min(axis=None) > 50
    assert "Trust: Low" in command("show", alone.out).out
    frame["title"] = frame["sex"].map({"f": "Ms", "m": "Mr"})  # So neither is unrelated.
    shown = command("show", run_here(sweep, data=frame, clusters=2, trials=2).out).out
    assert "mostly repeat the values of 'sex'" in shown
    assert "Trust: Low" in shown


def test_a_category_that_goes_with_real_groups_raises_no_doubt():
    x, groups = blobs(300, 2)
    frame = pd.DataFrame(x).add_prefix("x").assign(kind=np.array(["a", "b"])[groups])
    assert "mostly repeat" not in clustered(frame)[1]


def test_only_independent_columns_are_called_noise():
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 5))
    assert "than in noise" in clustered(x)[1]
    shown = clustered(x + 2 * random.normal(size=(400, 1)))[1]
    assert "no clear gaps" in shown
    assert "noise" not in shown
    assert "Trust: High" not in shown
    turns = random.uniform(0, 2 * np.pi, 400)
    ring = np.column_stack([np.cos(turns), np.sin(turns)]) + 0.1 * random.normal(size=(400, 2))
    assert not has_dependent_columns(random.random((400, 2)))
    assert has_dependent_columns(ring)
