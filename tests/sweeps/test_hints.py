"""A few labels: `--hints`, and `consweep ask`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import consweep

from support import command, run_here

ROWS = 200
RANDOM = np.random.default_rng(0)
SIDES = {"wide": np.arange(ROWS) % 2, "narrow": np.arange(ROWS) // 2 % 2}
TABLE = pd.DataFrame(
    {
        "id": [f"={n}" for n in range(ROWS)],
        "wide": 100 * (10 * SIDES["wide"] + RANDOM.normal(size=ROWS)),
        **{name: 9 * SIDES["narrow"] + RANDOM.normal(size=ROWS) for name in ("a", "b")},
    }
)
"""It has two answers. Its own units show one, and standardised columns the other."""

SWEEP = {
    "data": {"path": "table.csv", "id": "id", "clusters": 2},
    "methods": {
        "kmeans": {"trials": "all", "search": {"preprocessing": {"choice": ["raw", "robust"]}}}
    },
    "objective": "validity",
}


@pytest.fixture(autouse=True)
def _table(_work_in_a_scratch_folder):
    TABLE.to_csv("table.csv", index=False)


def words(side):
    return np.array(["no", "yes"])[SIDES[side]]


def first_hints(side, count=12):
    return pd.DataFrame({"id": TABLE["id"], "label": words(side)}).head(count)


@pytest.mark.parametrize("objective", ["validity", "separation", "modularity"])
def test_hints_choose_between_answers_and_name_the_clusters_without_new_trials(objective):
    sweep = SWEEP | {"objective": objective}
    trials = run_here(sweep, out="out").trials
    for side in SIDES:
        first_hints(side).to_csv("hints.csv", index=False)
        result = run_here(sweep, hints="hints.csv", out="out")
        assert (result.predictions["label"] == words(side)).mean() > 0.98
        assert result.trials.equals(trials)
    assert "Hints for 12 rows made the answer" in command("show", "out").out


def test_a_column_of_hints_is_no_feature_and_need_not_cover_every_cluster():
    TABLE.assign(seen=["no", None, "No", None, "NO"] + [None] * (ROWS - 5)).to_csv(
        "table.csv", index=False
    )
    result = run_here(SWEEP, hints="seen", out="out")
    assert result.predictions["hint"].dropna().tolist() == ["no"] * 3
    assert not result.features["feature"].str.contains("seen").any()
    assert len(consweep.load(result).predict(TABLE)) == ROWS


def test_hinted_rows_are_never_scored():
    first_hints("wide").to_csv("hints.csv", index=False)
    wrong_where_hinted = np.where(np.arange(ROWS) < 12, 1 - SIDES["wide"], SIDES["wide"])
    result = run_here(SWEEP, hints="hints.csv", labels=wrong_where_hinted, out="out")
    assert result.summary.query("answer == 'consensus'")["acc"].item() == 1


def test_hints_that_no_answer_fits_lower_the_confidence():
    def confidence(labels):
        pd.DataFrame({"id": TABLE["id"][:40], "label": labels}).to_csv("hints.csv", index=False)
        return run_here(SWEEP, hints="hints.csv", out="out").predictions["confidence"].mean()

    assert confidence(np.arange(40) // 4 % 2) < 0.65 < 0.85 < confidence(words("wide")[:40])


def test_the_filled_file_of_asked_rows_settles_it():
    run_here(SWEEP, out="out")
    assert command("ask", "out", "--rows", 10, "--out", "asked.csv").status == 0
    asked = pd.read_csv("asked.csv")
    assert list(asked) == ["id", "label", "guess", "confidence", *list(asked)[4:]]
    assert set(list(asked)[4:]) == {"wide", "a", "b"}
    rows = asked["id"].str.removeprefix("'=").astype(int).to_numpy()
    assert len(set(rows)) == 10
    np.testing.assert_allclose(asked["a"], TABLE["a"][rows])
    asked.assign(label=words("narrow")[rows]).to_csv("asked.csv", index=False)
    found = run_here(SWEEP, hints="asked.csv", out="out").predictions["cluster"]
    assert adjusted_rand_score(SIDES["narrow"], found) > 0.95

    refused = command("ask", "out", "--out", "asked.csv")
    assert refused.status == 2
    assert "may hold labels" in refused.err
    command("ask", "out", "--rows", 5, "--out", "more.csv")
    assert pd.read_csv("more.csv")["label"].notna().tolist() == [False] * 5 + [True] * 10


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,label\n=1,\n", "has no label for any row"),
        ("id,label\nother,yes\n", "'other' is not an id of the data"),
        ("id,label\n=1,yes\n=1,no\n", "two different labels"),
    ],
)
def test_a_faulty_file_of_hints_is_refused_with_its_cause(content, message):
    Path("hints.csv").write_text(content)
    with pytest.raises(consweep.InputError, match=message):
        run_here(SWEEP, hints="hints.csv", out="out")
