import numpy as np
import pytest

from orchestration.cluster.allocation import Allocation
from orchestration.cluster.capacity import Capacity
from orchestration.search.pruner import Pruner
from orchestration.search.sampler import Sampler
from orchestration.search.sampling_rules import SAMPLING_RULES
from search_spaces.loading import load_sweep
from search_spaces.schema import Pruning, Resources
from training.core.errors import InputError

from support import blobs, tiny_sweep
from trials import loaded


def new_study(search, rule="tpe", **keys):
    sweep = load_sweep(tiny_sweep(search=search, sampler=rule, **{"portfolio": False, **keys}))
    return Sampler(sweep.conditions[0], loaded(sweep, blobs()[0])[0], sweep.file)


def searched(study, outcome, trials, start=0):
    """Return each trial's row and parameters."""
    found = []
    for trial in range(start, trials):
        parameters = study.propose(trial, trial).parameters
        row = {"trial": trial, "method": "concurl", "state": "complete", "progress": 1.0}
        found.append((row | outcome(parameters), parameters))
        study.learn(*found[-1])
    return found


LINE = {"temperature": {"uniform": [0.01, 1]}}


def peaked(parameters):
    return {"objective": -abs(parameters["temperature"] - 0.8)}


MIXED = {
    **LINE,
    "w_cluster": {"log": [0.25, 4]},
    "transform": {"choice": ["projection", "diagonal"]},
    "projection_dim": {"choice": [8, 16], "when": {"transform": "projection"}},
}
LEARNING = [("tpe", 40), ("gp", 16), ("cmaes", 60)]


@pytest.mark.parametrize(("rule", "trials"), LEARNING)
def test_the_search_closes_in_on_the_best_region(rule, trials):
    found = searched(new_study(LINE if rule == "tpe" else MIXED, rule), peaked, trials)
    late = [drawn["temperature"] for _, drawn in found[trials // 2 :]]
    assert np.median(np.abs(np.array(late) - 0.8)) < 0.12


@pytest.mark.parametrize(("rule", "trials"), LEARNING)
def test_the_search_learns_from_pruned_trials(rule, trials):
    def outcome(parameters):
        return peaked(parameters) | {"state": "pruned", "progress": 0.25}

    found = searched(new_study(LINE if rule == "tpe" else MIXED, rule), outcome, trials)
    assert np.median([-row["objective"] for row, _ in found[trials // 2 :]]) < 0.12


def test_qmc_leaves_no_gaps():
    found = searched(new_study({"feature_dropout": {"uniform": [0, 0.8]}}, "qmc"), flat, 16)
    assert {int(drawn["feature_dropout"] / 0.05) for _, drawn in found} == set(range(16))


def flat(parameters):
    return {"objective": 0.5}


def test_the_search_leaves_a_region_where_trials_fail():
    def outcome(parameters):
        fails = parameters["temperature"] < 0.5
        return {"state": "failed", "objective": None} if fails else {"objective": 0.5}

    late = searched(new_study(LINE), outcome, 40)[20:]
    assert sum(row["state"] == "failed" for row, _ in late) <= 5


@pytest.mark.parametrize("rule", SAMPLING_RULES)
def test_a_rebuilt_study_goes_on_as_an_unbroken_one(rule):
    unbroken = searched(new_study(MIXED, rule), peaked, 16)
    rebuilt = new_study(MIXED, rule)
    for row, parameters in unbroken[:11]:
        rebuilt.learn(row, parameters)
    assert searched(rebuilt, peaked, 16, start=11) == unbroken[11:]
    assert searched(new_study(MIXED, rule, seed=1), peaked, 1) != unbroken[:1]


def test_a_long_search_forgets_old_trials_but_not_the_best_or_the_running(monkeypatch):
    for name, value in {"MAX_REMEMBERED": 20, "KEPT_BEST": 4, "KEPT_LATEST": 10}.items():
        monkeypatch.setattr(f"orchestration.search.sampler.{name}", value)
    study, rebuilt = new_study(LINE), new_study(LINE)
    found = searched(study, peaked, 70)
    assert len(study._study.trials) < 30
    assert study._study.best_value == max(row["objective"] for row, _ in found)
    for row, parameters in found[:45]:
        rebuilt.learn(row, parameters)
    assert searched(rebuilt, peaked, 70, start=45) == found[45:]

    slow = study.propose(70, 70).parameters
    searched(study, peaked, 100, start=71)
    assert [t.params for t in study._study.trials if not t.state.is_finished()] == [
        {"concurl.temperature": slow["temperature"]}
    ]
    study.learn(found[0][0] | {"trial": 70}, slow)
    assert all(trial.state.is_finished() for trial in study._study.trials)


@pytest.mark.parametrize("rule", SAMPLING_RULES)
def test_a_small_space_is_used_up_before_anything_is_repeated_or_invalid(rule):
    search = {"w_byol": {"choice": [0, 1, 2]}, "w_cluster": {"choice": [0, 1]}}
    study = new_study(search, rule, settings={"w_consensus": 0})
    found = searched(study, lambda _: {"objective": 0.5}, 7)
    drawn = [(parameters["w_byol"], parameters["w_cluster"]) for _, parameters in found]
    assert len(set(drawn[:5])) == 5
    assert (0, 0) not in drawn


def history(objective, stage="train", progress=0.25):
    return [{"stage": stage, "stage_progress": progress, "objective": objective}]


@pytest.fixture
def pruner():
    pruner = Pruner(Pruning(grace=0.25, keep=0.5))
    for trial, objective in enumerate([0.8, 0.7, 0.6]):
        assert pruner.admits(trial, 0, "concurl", history(objective))
    return pruner


def test_the_worse_half_is_stopped_once_there_are_enough_peers(pruner):
    assert not pruner.admits(3, 0, "concurl", history(0.5))
    assert pruner.admits(4, 0, "concurl", history(0.75))


@pytest.mark.parametrize(
    ("condition", "method", "rows"),
    [
        (1, "concurl", history(0.1)),
        (0, "other", history(0.1)),
        (0, "concurl", history(0.1, stage="warm-up")),
        (0, "concurl", history(0.1, progress=0.2)),
        (0, "concurl", history(None)),
    ],
)
def test_only_like_is_compared_with_like(pruner, condition, method, rows):
    assert pruner.admits(3, condition, method, rows)


def test_hyperband_spares_some_weak_trials_and_never_stops_the_best():
    pruning = Pruning(rule="hyperband", grace=0.1, keep=0.33)
    assert pruning.rungs == pytest.approx((0.1, 0.3, 0.9))
    pruner, stops = Pruner(pruning), []
    for trial in range(100):  # Each is worse than all before it.
        rows = [history(-trial, progress=rung)[0] for rung in pruning.rungs]
        stopped = (n for n in range(3) if not pruner.admits(trial, 0, "concurl", rows[: n + 1]))
        stops.append(next(stopped, 3))
    assert stops[0] == 3
    assert stops.count(0) > stops.count(1) > 0
    assert set(stops[20:]) == {0, 1, 2, 3}


def test_a_restarted_trial_is_not_judged_again(pruner):
    pruner.admits(3, 0, "concurl", history(0.9))
    assert pruner.admits(2, 0, "concurl", history(0.6))


@pytest.mark.parametrize(
    ("wanted", "nodes", "expected"),
    [
        ({}, [{"CPU": 2}], (1, 1, 0, 2)),
        ({}, [{"CPU": 32}], (1, 4, 0, 8)),
        ({"concurrent": 1}, [{"CPU": 2}], (1, 2, 0, 1)),
        ({"concurrent": 9}, [{"CPU": 2}], (1, 1, 0, 2)),
        ({"workers": 2}, [{"CPU": 5}], (2, 1, 0, 2)),
        ({}, [{"CPU": 2}, {"CPU": 8, "GPU": 2}], (1, 4, 1, 2)),
        ({"gpus": 0.4}, [{"CPU": 8, "GPU": 2}], (1, 2, 0.4, 4)),
        ({"gpus": 0}, [{"CPU": 4, "GPU": 1}], (1, 1, 0, 4)),
    ],
)
def test_trials_fill_the_cluster(wanted, nodes, expected):
    assert Allocation.of(Resources(**wanted), Capacity(nodes), trials=20) == Allocation(*expected)


@pytest.mark.parametrize(
    ("wanted", "node", "remedy"),
    [
        ({"gpus": 1}, {"CPU": 2}, "--gpus 0"),
        ({"workers": 3}, {"CPU": 2}, "fewer --workers"),
        ({"workers": 2}, {"CPU": 8, "GPU": 1}, "fewer --workers"),
    ],
)
def test_what_can_never_be_met_is_refused(wanted, node, remedy):
    with pytest.raises(InputError, match=remedy):
        Allocation.of(Resources(**wanted), Capacity([node]), trials=20)


CLOUD = {
    "max_workers": 5,
    "head_node_type": "head",
    "available_node_types": {
        "head": {"resources": {"CPU": 0}},
        "one": {"resources": {"CPU": 4, "GPU": 1}, "max_workers": 4},
        "four": {"resources": {"CPU": 48, "GPU": 4}, "max_workers": 1},
    },
}


@pytest.mark.parametrize(
    ("wanted", "most_nodes", "expected"),
    [
        ({}, 5, (1, 4, 1, 8)),
        ({}, 2, (1, 4, 1, 5)),
        ({"concurrent": 1}, 5, (1, 4, 1, 1)),
        ({"gpus": 0.25}, 5, (1, 1, 0.25, 20)),
        ({"workers": 8}, 5, (8, 4, 1, 1)),
        ({"gpus": 0}, 5, (1, 1, 0, 20)),
    ],
)
def test_an_autoscaling_cluster_is_judged_by_its_caps_not_its_live_nodes(
    wanted, most_nodes, expected
):
    for live in ([], [{"CPU": 4, "GPU": 1}]):
        capacity = Capacity.of(CLOUD | {"max_workers": most_nodes}, {"CPU": 0}, live)
        assert Allocation.of(Resources(**wanted), capacity, trials=20) == Allocation(*expected)
