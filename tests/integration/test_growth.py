"""A sweep that is resumed with a changed search, or started from another."""

import html
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import consweep
from results.tables.space import Range

from support import WEAK, blobs, command, run_here, tiny_sweep

X, LABELS = blobs()
SEARCH = "methods.concurl.search"


def run(trials, changes=None, out="out", start_from=None, **keys):
    sweep = tiny_sweep("x.npy", settings={"epochs": 2}, **{"pruning": False, **keys})
    return run_here(sweep, trials=trials, overrides=changes, start_from=start_from, out=out)


@pytest.fixture(autouse=True)
def _data():
    np.save("x.npy", X)


def test_a_range_may_move_and_a_fixed_setting_may_be_searched_and_each_is_recorded():
    before = run(2).trials
    changes = {
        f"{SEARCH}.w_consensus.log": [8, 16],
        f"{SEARCH}.learning_rate": {"choice": [0.02, 0.03]},
        "pruning": True,
    }
    after = run(4, changes).trials
    assert_frame_equal(after[:2][before.columns], before)
    assert after["param_w_consensus"][2:].between(8, 16).all()
    assert after["param_learning_rate"].notna().tolist() == [False, False, True, True]
    run(4, changes)
    shown = " ".join(command("show", "out").out.split())
    assert shown.count(f"After 2 trial(s): {SEARCH}.w_consensus.log was [0.25, 4.0] and") == 1
    assert len(consweep.Result("out").study().trials) == 4
    with pytest.raises(consweep.InputError, match=r"learning_rate.* was .*--from"):
        run(4, {**changes, "learning_rate": 0.5})


def test_the_sampler_learns_from_the_trials_before_a_range_was_widened():
    Path("far.py").write_text(
        "import numpy as np\n"
        "def cut(x, at=0.5): return (np.arange(len(x)) < at * len(x)).astype(int)\n"
        "def low(assignments): return -assignments.mean()\n"
        "def high(assignments): return assignments.mean()\n"
    )

    def drawn_after_widening(objective):
        entry = {"method": "far:cut", "search": {"at": {"uniform": [0.1, 0.9]}}}
        sweep = tiny_sweep("x.npy", methods={"cut": entry}, objective=f"far:{objective}")
        run_here(sweep, clusters=2, trials=10, out=objective)
        entry["search"]["at"]["uniform"] = [0.05, 0.95]
        return run_here(sweep, clusters=2, trials=14, out=objective).trials["param_at"][10:]

    # Without the old trials, these four would be the same random draws in both.
    assert drawn_after_widening("low").mean() < drawn_after_widening("high").mean() - 0.3


def test_a_method_may_be_added_but_not_taken_away():
    before = run(2).trials
    added = {"methods.protocol": {"trials": 1, "settings": {"epochs": 4, "encoder_width": 8}}}
    after = run(3, added).trials
    assert_frame_equal(after[:2][before.columns], before)
    assert after["method"][2] == "protocol"
    assert after["loss_reconstruction"].notna().tolist() == [False, False, True]
    with pytest.raises(consweep.InputError, match=r'methods was \["concurl", "protocol"\]'):
        run(3)


def test_an_entry_that_tries_every_combination_gets_to_its_new_ones_whatever_its_name():
    name = "sklearn.cluster:KMeans"
    methods = {name: {"trials": "all", "search": {"n_init": {"choice": [1, 2, 3]}}}}
    run(9, methods=methods, objective="modularity")
    change = {f"methods.{name}.search.n_init.choice": [2, 4]}
    trials = run(9, change, methods=methods, objective="modularity").trials
    assert trials["param_n_init"].tolist() == [1, 2, 3, 4]


def test_a_classifier_may_join_a_grid_of_clusterings():
    np.savez("xy.npz", x=X, y=LABELS)
    sweep = tiny_sweep("xy.npz", methods={"kmeans": {}}, grid={"method": ["kmeans"]})
    run_here(sweep, trials=1, out="out")
    added = {"methods.score": {"settings": {"epochs": 2}}, "grid.method": ["score", "kmeans"]}
    trials = run_here(sweep, trials=1, overrides=added, out="out").trials
    assert trials["method"].tolist() == ["kmeans", "score"]


def test_a_presets_sweep_keeps_its_preset_when_it_is_resumed_from_its_own_file():
    run_here("score", data="x.npy", labels=LABELS, overrides={"epochs": 1}, trials=1, out="out")
    before = json.loads(Path("out/manifest.json").read_text())
    run_here("out/sweep.yaml", labels=LABELS, trials=2, out="out")
    after = json.loads(Path("out/manifest.json").read_text())
    assert (after["name"], after["defaults"]) == ("score", before["defaults"])


def test_a_grids_stored_cells_keep_their_numbers_when_values_are_added():
    before = run(1, grid={"clusters": [3], "w_byol": [0.0, 1.0]}).trials
    result = run(1, grid={"clusters": [2, 3], "w_byol": [0.0, 2.0, 1.0]})
    assert_frame_equal(result.trials[:2], before)
    cells = result.trials.sort_values("condition")[["grid_clusters", "grid_w_byol"]].to_numpy()
    assert cells.tolist() == [[3, 0], [3, 1], [2, 0], [2, 2], [2, 1], [3, 2]]
    assert [json.loads(s)["w_byol"] for s in result.trials["settings"]] == cells[:, 1].tolist()
    assert consweep.load("out", "clusters=2,w_byol=1").predict_proba(X).shape[1] == 2
    again = consweep.trial("out", 4, progress=False)
    assert again["loss"].iloc[-1] == pytest.approx(result.trials["loss"][4], rel=1e-3)
    with pytest.raises(consweep.InputError, match=r"grid.w_byol was"):
        run(1, grid={"clusters": [2, 3], "w_byol": [0.0, 1.0]})


def test_a_data_set_may_join_a_grid_but_none_may_change():
    np.save("other.npy", blobs(90, seed=1)[0])
    run(1, grid={"data": ["x.npy"]})
    result = run(1, grid={"data": ["other.npy", "x.npy"]})
    assert result.predictions.groupby("condition").size().tolist() == [120, 90]
    np.save("x.npy", X[::-1])
    with pytest.raises(consweep.InputError, match="the data was changed"):
        run(1, grid={"data": ["other.npy", "x.npy", "./other.npy"]})


def test_first_comes_before_any_draw_once_and_yields_to_set():
    first = {"methods.concurl.first": [{"w_consensus": 9}, {}]}
    run(1, first)
    drawn = run(3, first).trials["param_w_consensus"].tolist()
    assert drawn[:2] == [9, 1]
    assert 0.25 <= drawn[2] <= 4
    fixed = run(1, first | {"w_consensus": 2}, out="fixed").trials
    assert json.loads(fixed["settings"][0])["w_consensus"] == 2


@pytest.mark.parametrize(
    ("first", "message"),
    [
        ({"w_consensu": 1}, "Did you mean 'w_consensus'"),
        ({"w_consensus": -1}, r"first.w_consensus: -1 is not allowed"),
        ({"temperature": 1}, "'temperature' is not searched"),
    ],
)
def test_a_wrong_first_is_refused(first, message):
    with pytest.raises(consweep.InputError, match=message):
        run(1, {"methods.concurl.first": [first]})


def test_a_new_sweep_on_other_data_starts_from_the_best_of_an_old_one():
    best = run(4).trials.nlargest(3, "objective")["param_w_consensus"].tolist()
    np.save("x.npy", blobs(90, features=4)[0])
    assert run(4, out="new", start_from="out").trials["param_w_consensus"][:3].tolist() == best
    with pytest.raises(consweep.InputError, match="it ran concurl, and this sweep draws no"):
        run(1, out="third", start_from="out", methods={"kmeans": {}})


def test_the_reports_command_widens_the_range_and_keeps_the_trials():
    sweep = tiny_sweep("x.npy", search={"learning_rate": {"log": [1e-5, 2e-3]}}, settings=WEAK)
    run_here(sweep | {"pruning": False}, trials=8, out="it's out")
    codes = map(
        html.unescape, re.findall("<code>(.*?)</code>", Path("it's out/report.html").read_text())
    )
    (advice,) = [code for code in codes if "learning_rate.log=[1e-05,0.01]" in code]
    outcome = command(*shlex.split(advice)[1:], "--address", "none")
    assert outcome.status == 0, outcome.err
    rates = consweep.Result("it's out").trials["param_learning_rate"]
    assert (len(rates), rates.max() > 2e-3) == (16, True)


@pytest.mark.parametrize(
    ("kind", "values", "end", "limits", "expected"),
    [
        ("uniform", (0.6, 0.9), "upper", (1e-9, 1), (0.6, 1)),
        ("uniform", (0.6, 1.0), "upper", (1e-9, 1), (0.6, 1)),
        ("uniform", (0.5, 0.9), "lower", (1e-9, 1), (0.1, 0.9)),
        ("int", (10, 100), "lower", (1, None), (2, 100)),
        ("log", (8.0, 64.0), "lower", (2, None), (2, 64)),
        ("log", (3.0, 20.0), "lower", (None, None), (1, 20)),
        ("choice", (8, 16, 32), "upper", (1, None), (8, 16, 32, 64)),
    ],
)
def test_a_range_is_widened_only_as_far_as_its_setting_allows(kind, values, end, limits, expected):
    is_whole = kind != "uniform"
    assert Range(kind, values).widened(end, limits, is_whole=is_whole).values == expected
