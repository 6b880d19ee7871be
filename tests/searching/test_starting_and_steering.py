"""The portfolio, several objectives, and hints in the search."""

from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import consweep
from search_spaces.documents import preset_names
from search_spaces.loading import load_sweep
from search_spaces.portfolio import portfolio_for, portfolios
from training.clustering.consensus import agreement_of

from support import TIMINGS, blobs, command, run_here, tiny_sweep
from trials import noise_images, on_cpu

X, LABELS = blobs()
VECTORS = on_cpu(X).dataset.problem(3)
WIDTHS = {"encoder_width": {"choice": [2, 8, 32]}, "learning_rate": {"log": [1e-4, 1e-1]}}


def rates(out, **keys):
    sweep = tiny_sweep(search={"learning_rate": {"log": [1e-4, 1]}}, settings={"epochs": 1})
    sweep["methods"]["concurl"]["first"] = [{"learning_rate": 0.5}]
    return run_here(sweep | keys, data=X, trials=3, out=out).trials["param_learning_rate"].tolist()


def test_the_portfolio_follows_the_users_own_first_trials_unless_it_is_turned_off():
    members = [each["learning_rate"] for each in portfolios()["concurl"]["vectors"]]
    assert rates("on", portfolio=True) == [0.5, *members[:2]]
    assert not set(rates("off", portfolio=False)) & set(members)


@pytest.mark.parametrize("method", list(portfolios()))
def test_its_members_are_valid_within_each_presets_ranges_and_are_only_for_vectors(method):
    assert method in preset_names()
    space = load_sweep(method).spaces[method]
    members = portfolio_for(space, VECTORS)
    assert len(members) == 5
    assert all(space.holds(each) and space.settings(each) for each in members)
    assert not portfolio_for(space, on_cpu(noise_images(8, 3, 8, 8)).dataset.problem(2))


def test_a_value_outside_the_users_range_moves_to_the_nearest():
    search = {
        "num_transforms": {"log": [2, 8]},
        "projection_dim": {"choice": [3, 500], "when": {"transform": "projection"}},
        "transform": {"choice": ["projection"]},
        "batch_size": {"log": [16, 64]},
    }
    space = load_sweep(tiny_sweep(methods={"concurl": {"search": search}})).spaces["concurl"]
    expected = {"num_transforms": 8, "projection_dim": 3, "transform": "projection"}
    assert portfolio_for(space, VECTORS)[:2] == [expected, {"num_transforms": 8}]


def test_a_setting_that_the_portfolio_lacks_is_drawn():
    search = {"learning_rate": {"log": [1e-4, 1]}, "strength": {"uniform": [0.5, 1.5]}}
    trials = run_here(tiny_sweep(search=search), data=X, trials=3, out="out").trials
    assert (
        trials["param_learning_rate"][0] == portfolios()["concurl"]["vectors"][0]["learning_rate"]
    )
    assert trials["param_strength"].nunique() == 3


def test_several_objectives_give_a_front_that_resumes_and_can_be_retrained():
    sweep = tiny_sweep(search=WIDTHS, objective=["modularity", "parameters", "separation"])
    run_here(sweep, data=X, trials=9, out="out")
    trials = run_here(sweep, data=X, trials=11, out="out").trials
    whole = run_here(sweep, data=X, trials=11, out="whole").trials
    assert_frame_equal(trials.drop(columns=TIMINGS), whole.drop(columns=TIMINGS))
    assert set(trials["state"]) == {"complete"}
    assert (trials["cpu_seconds"] > 0).all()
    assert trials.groupby("param_encoder_width")["parameters"].first().is_monotonic_increasing
    sound = trials[~trials["collapsed"]]
    study = consweep.Result("out").study()
    assert [each.name for each in study.directions] == ["MAXIMIZE", "MINIMIZE", "MAXIMIZE"]
    front = sorted(each.user_attrs["trial"] for each in study.best_trials)
    assert trials.query("pareto")["trial"].tolist() == front
    assert 1 < len(front) < len(sound)
    assert "The Pareto front" in Path("out/report.html").read_text()
    assert "The Pareto front" in command("show", "out").out
    small = trials.query("pareto").nsmallest(1, "parameters").iloc[0]
    here = {"data": X, "address": "none", "progress": False}
    again = consweep.retrain("out", trial=small["trial"], seeds=2, out="small", **here)
    assert set(again.trials["parameters"]) == {small["parameters"]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"objective": ["parameters", "modularity"]}, "must be a score"),
        ({"objective": ["modularity", "paramters"]}, "Did you mean 'parameters'"),
        ({"objective": ["modularity", "modularity"]}, "list each one once"),
        ({"objective": []}, "a list of names"),
        ({"objective": ["modularity", "acc"]}, "never steer"),
        ({"objective": ["modularity", "agreement"]}, "only be the first"),
        ({"objective": ["modularity", "ap50"]}, "does not suit"),
        ({"objective": ["modularity", "seconds"], "sampler": "cmaes"}, "takes one objective"),
    ],
)
def test_a_list_that_cannot_be_searched_is_refused(keys, message):
    with pytest.raises(consweep.InputError, match=message):
        run_here(tiny_sweep(**keys), data=X, labels=LABELS, out="out")


def test_each_evaluation_notes_how_it_fits_the_hints():
    rows = np.arange(0, 30)
    hints = dict(zip(map(str, rows), map("kind {}".format, LABELS[rows]), strict=True))
    result = run_here(tiny_sweep(), data=X, hints=hints, trials=1, out="out")
    found = result.assignments["cluster"].to_numpy()
    assert result.trials["hint_acc"][0] == agreement_of(found[rows], LABELS[rows])
    assert result.epochs["hint_acc"].count() == result.epochs["objective"].count() > 1
