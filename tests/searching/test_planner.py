"""A search that is rebuilt from the tables, without Ray."""

import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest

from orchestration.cluster.allocation import Allocation
from orchestration.cluster.rent import Rent
from orchestration.output import Output
from orchestration.progress import ProgressCallback
from orchestration.search.pruner import PRUNING_RULES
from orchestration.search.sampling_rules import SAMPLING_RULES
from orchestration.search.scheduler import Scheduler
from orchestration.search.spec import TrialUpdate
from results.storage import layout
from results.storage.store import Store
from results.tables.overview import Overview
from search_spaces.loading import load_sweep
from search_spaces.schema import Pruning

from support import blobs, tiny_sweep
from trials import loaded


def opened(gpus=0, fuse=1, **keys):
    sweep = load_sweep(tiny_sweep(**keys), {"resources.fuse": fuse})
    inputs = loaded(sweep, blobs()[0])
    # The tests make the scores up, so they must not be computed again.
    with (
        closing(Output("out")) as output,
        patch("orchestration.output.rescore_trials", lambda *_: 0),
    ):
        output.claim(sweep, inputs)
        scheduler = Scheduler(sweep, *output.establish(sweep, inputs, ProgressCallback()))
    scheduler.allocation = Allocation(1, 1, gpus, 1)
    return scheduler


def next_spec(search):
    (spec,) = search.next_pack() or [None]
    return spec


def update(objective, epochs=8, **more):
    scores = {"stage": "train", "objective": objective, "collapsed": False}
    history = [{"epoch": n, "stage_progress": n / 8, **scores} for n in range(1, epochs + 1)]
    return TrialUpdate(history, epochs / 8, assignments=blobs()[1], **more)


def finish(search, spec, last_update):
    Store("out").write(layout.weights_file(spec.trial), b"weights")
    search.receive(spec, last_update)


def test_a_resumed_trial_is_not_judged_again_where_it_has_passed():
    search = opened(budget={"trials": 5})
    first = next_spec(search)
    assert search.receive(first, update(0.1, epochs=5))
    for _ in range(4):
        finish(search, next_spec(search), update(0.9))

    resumed = opened(budget={"trials": 5})
    assert next_spec(resumed) == first
    assert resumed.receive(first, update(0.1, epochs=6))


def test_only_the_best_trials_keep_their_weights_also_across_a_resume():
    store = Store("out")
    for objectives in ([0.9, 0.1, 0.5, 0.2], [0.3, 0.8, 0.4]):
        search = opened(budget={"trials": 9}, pruning=False)
        for objective in objectives:
            finish(search, next_spec(search), update(objective))
    assert set(store.sizes(layout.WEIGHTS)) == set(map(layout.weights_file, (0, 2, 5)))


def test_a_repeat_that_ran_out_of_time_is_run_again():
    search = opened(budget={"trials": 1}, repeats=2)
    finish(search, next_spec(search), update(0.5))
    cut, whole = next_spec(search), next_spec(search)
    search.receive(cut, update(0.5, epochs=3, out_of_time=True))
    finish(search, whole, update(0.5))

    resumed = opened(budget={"trials": 1}, repeats=2)
    assert next_spec(resumed).seed == cut.seed
    assert next_spec(resumed) is None


def test_only_deaths_that_no_lost_node_explains_fail_a_trial():
    search = opened()
    preempted, crashing = next_spec(search), next_spec(search)
    for _ in range(5):
        search.note_death(preempted, "", node_losses=[time.monotonic()])
    assert search.is_open(preempted)
    for is_still_open in (True, True, False):
        search.note_death(crashing, "killed", node_losses=[time.monotonic() - 600])
        assert search.is_open(crashing) == is_still_open


def test_gpu_hours_count_rented_cards_that_stand_idle_and_their_last_minutes():
    budget, rent = {"trials": 9, "gpu_hours": 1}, Rent(idle_seconds=180)
    search = opened(gpus=1, budget=budget)
    spec = next_spec(search)
    with patch("orchestration.cluster.rent.time.monotonic", lambda: clock):
        clock = 0
        rent.note(gpus=4)
        clock = 600
        search.tracker.pay(rent)
    search.receive(spec, update(0.5, epochs=2, seconds=500, stretch_seconds=500))
    assert search.seconds_allowed == pytest.approx((3600 - 4 * 600) / 4 - 180)
    search.tracker.note(always=True)
    assert Overview.read(Store("out")).gpu_seconds == pytest.approx(4 * 600)


def test_hyperband_puts_a_trial_in_its_bracket_whenever_it_arrives():
    def brackets(order):
        rule = PRUNING_RULES["hyperband"](Pruning(rule="hyperband", grace=0.1))
        for trial in order:
            rule.admits(trial, 0, 0.5)
        bracket_of = partial(rule._study.pruner._get_bracket_id, rule._study)
        return {trial.user_attrs["trial"]: bracket_of(trial) for trial in rule._study.trials}

    assert brackets(range(20)) == brackets(range(19, -1, -1))
    assert len(set(brackets(range(20)).values())) > 1


def test_gpu_hours_count_work_that_was_lost_and_not_the_wait_for_a_node():
    budget = {"trials": 9, "gpu_hours": 1}
    search = opened(gpus=0.5, budget=budget)
    spec = next_spec(search)
    assert search.seconds_allowed == 7200
    search.receive(spec, update(0.5, epochs=2, seconds=1800, stretch_seconds=1800))
    search.note_death(spec, "", node_losses=[time.monotonic()])
    finish(search, spec, update(0.5, seconds=3600, stretch_seconds=3600))
    search.tracker.note(always=True)
    assert Overview.read(Store("out")).gpu_seconds == pytest.approx(2700, rel=0.05)

    resumed = opened(gpus=0.5, budget=budget)
    next_spec(resumed), next_spec(resumed)
    assert resumed.seconds_allowed == pytest.approx(900, rel=0.1)


def test_a_gpu_is_charged_once_for_each_pack():
    search = opened(gpus=1, fuse=8, budget={"trials": 24, "gpu_hours": 1})
    pack = search.next_pack()
    assert len(pack) == 8
    assert search.demand[1] == 1
    assert search.seconds_allowed == pytest.approx(3600)
    search.receive_all({s.trial: update(s.trial, epochs=4, stretch_seconds=100) for s in pack})
    assert [spec.trial for spec in pack if search.is_open(spec)] == [4, 5, 6, 7]
    search.receive_all({s.trial: update(s.trial, epochs=5) for s in pack})
    assert search.seconds_allowed == pytest.approx(2800, rel=0.01)


def test_a_gpu_is_not_fused_unasked():
    assert len(opened(gpus=1, fuse="auto", budget={"trials": 24}).next_pack()) == 1


@pytest.mark.parametrize("sampler", SAMPLING_RULES)
def test_every_sampler_proposes_packs(sampler):
    space = {"hidden_dim": {"int": [8, 64]}, "w_cluster": {"log": [0.1, 10]}}
    space["temperature"] = {"log": [0.05, 1]}
    search = opened(fuse=4, budget={"trials": 12}, search=space, sampler=sampler)
    for _ in range(3):
        pack = search.next_pack()
        assert len({spec.parameters["hidden_dim"] for spec in pack}) == 1
        assert len({spec.parameters["w_cluster"] for spec in pack}) == 4
        for spec in pack:
            finish(search, spec, update(spec.parameters["temperature"]))


def test_of_a_pack_whose_worker_keeps_dying_only_the_culprit_fails():
    search = opened(fuse=3)
    first, culprit, last = pack = search.next_pack()
    for expected in (pack, pack, [first], [culprit], [last]):
        assert search.to_train(pack) == expected
        for spec in expected:
            if culprit in expected:
                search.note_death(spec, "", node_losses=[])
            else:
                finish(search, spec, update(0.5))
    assert [row["state"] for row in search.progress().finished] == [
        "complete",
        "failed",
        "complete",
    ]


def test_a_spent_budget_drops_the_waiting_trials_once_there_is_an_answer():
    budget = {"trials": 9, "gpu_hours": 1}
    search = opened(gpus=1, budget=budget)
    first, waiting = next_spec(search), next_spec(search)
    search.receive(first, update(0.5, epochs=2, stretch_seconds=3600))
    search.end_late_trials()
    assert search.is_open(waiting)

    finish(search, first, update(0.5, epochs=3, out_of_time=True))
    search.end_late_trials()
    assert not search.is_open(waiting)
    assert not search.has_trials_to_start
    leaders = Overview.read(Store("out")).conditions[0].leaderboard
    assert [row["trial"] for row in leaders] == [first.trial]
    assert next_spec(opened(gpus=1, budget=budget | {"gpu_hours": 2})).trial == 2


def test_conditions_that_rescale_the_same_data_share_one_copy():
    settings = {"preprocessing": "cosine", "augmentation": "dropout"}
    sweep = tiny_sweep(settings=settings, objective="agreement", grid={"seed": [0, 1]})
    first, second = loaded(load_sweep(sweep), blobs()[0])
    assert first.train.dataset is second.train.dataset


@pytest.fixture
def clock(monkeypatch):
    """Lets a test move time on."""
    offset = [0.0]
    moved = SimpleNamespace(monotonic=lambda: time.monotonic() + offset[0])
    for module in ("scheduler", "budget"):
        monkeypatch.setattr(f"orchestration.search.{module}.time", moved)
    return lambda seconds: offset.__setitem__(0, offset[0] + seconds)


def last_row():
    return Overview.read(Store("out")).conditions[0].trials[-1]


def test_a_trial_that_makes_no_progress_is_ended_and_a_slow_one_is_not(clock):
    search = opened(budget={"trials": 3, "stall_minutes": 2})
    slow, waiting, hung = (next_spec(search) for _ in range(3))
    search.note_heartbeats([hung.trial])
    for _ in range(2):
        assert search.end_late_trials() == []
        clock(100)
        search.note_heartbeats([slow.trial])
    assert search.end_late_trials() == [hung.trial]
    assert [search.is_open(spec) for spec in (slow, waiting, hung)] == [True, True, False]
    assert last_row()["state"] == "failed"
    assert "budget.stall_minutes" in last_row()["error"]


def test_a_trial_that_hangs_before_its_first_update_spends_the_gpu_budget(clock):
    search = opened(gpus=1, budget={"trials": 3, "gpu_hours": 0.1})
    hung = next_spec(search)
    search.note_heartbeats([hung.trial])
    clock(350)
    assert search.end_late_trials() == []
    clock(11)
    assert search.end_late_trials() == [hung.trial]
    assert last_row()["device_seconds"] == pytest.approx(361, abs=5)
    assert "the budget was spent" in last_row()["error"]


def test_a_long_epoch_outlives_the_budget_only_while_there_is_no_answer(clock):
    search = opened(budget={"trials": 3, "minutes": 1})
    first, second = next_spec(search), next_spec(search)
    for _ in range(5):
        clock(50)
        search.note_heartbeats([first.trial, second.trial])
        assert search.end_late_trials() == []
    finish(search, first, update(0.5, epochs=1, out_of_time=True))
    assert search.end_late_trials() == [second.trial]
    assert (last_row()["state"], last_row()["out_of_time"]) == ("pruned", True)


def test_a_method_that_only_fits_is_neither_given_nor_charged_a_gpu():
    methods = {"kmeans": {"trials": 1}, "concurl": {}}
    search = opened(gpus=1, methods=methods, budget={"trials": 2, "gpu_hours": 1})
    fitted, trained = next_spec(search), next_spec(search)
    assert [search.allocation_of(spec).gpus for spec in (fitted, trained)] == [0, 1]
    finish(search, fitted, update(0.5, seconds=3000, stretch_seconds=3000))
    assert last_row()["device"] == "cpu"
    assert search.seconds_allowed == 3600


def test_looking_for_late_trials_does_not_add_up_the_budget_again_for_each():
    search = opened(gpus=1, budget={"trials": 20, "gpu_hours": 1})
    specs = [next_spec(search) for _ in range(20)]
    search.note_heartbeats(spec.trial for spec in specs[:10])
    with patch.object(search.tracker, "seconds_left", wraps=search.tracker.seconds_left) as asked:
        assert search.end_late_trials() == []
    assert 1 <= asked.call_count <= 2


@pytest.mark.parametrize("scores", [[0.5, 0.5], [0.5, 0.89, 0.5, 0.5], [0.89] * 6])
def test_an_entry_stops_when_it_is_behind_for_as_long_as_its_patience(scores):
    searched = {"method": "kmeans", "search": {"restarts": {"int": [1, 99]}}}
    methods = {"kmeans": {"trials": 1}, "slow": {**searched, "trials": 6, "patience": 2}}
    search = opened(methods=methods, budget={"trials": 20})
    for score in [0.9, *scores]:
        finish(search, next_spec(search), update(score))
    assert next_spec(search) is None
    assert next_spec(opened(methods=methods, budget={"trials": 20})) is None


def hinted(sweep_keys):
    """Forty hints, against the blobs' own labels."""
    Path("hints.csv").write_text(
        "id,label\n" + "".join(f"{n},kind {blobs()[1][n]}\n" for n in range(40))
    )
    return opened(data={"path": "unused", "clusters": 3, "hints": "hints.csv"}, **sweep_keys)


def fitting_hints(share, objective, epochs=8):
    made = update(objective, epochs)
    return replace(made, history=[row | {"hint_acc": share} for row in made.history])


def test_hints_keep_a_trial_that_the_objective_would_prune_and_stop_its_favourite():
    search = hinted({"budget": {"trials": 9}})
    for _ in range(4):
        finish(search, next_spec(search), fitting_hints(0.6, objective=0.5))
    assert search.receive(next_spec(search), fitting_hints(0.9, objective=0.4, epochs=2))
    assert not search.receive(next_spec(search), fitting_hints(0.3, objective=0.6, epochs=2))


def test_hints_that_come_later_turn_the_search_to_the_trials_that_fit_them():
    keys = {"search": {"w_cluster": {"uniform": [0.1, 1]}}, "pruning": False}
    search, wrong = opened(budget={"trials": 20}, **keys), np.arange(len(blobs()[1])) // 7 % 3
    while spec := next_spec(search):
        weight = spec.parameters["w_cluster"]
        found = blobs()[1] if weight < 0.4 else wrong
        finish(search, spec, replace(update(0.5 + weight / 10), assignments=found))
    search, weights = hinted({"budget": {"trials": 26}, **keys}), []
    while spec := next_spec(search):
        weights.append(spec.parameters["w_cluster"])
    assert np.median(weights) < 0.5
