"""Outliers, and new data that is unlike the training data."""

import numpy as np
import pandas as pd
import pytest

import consweep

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
