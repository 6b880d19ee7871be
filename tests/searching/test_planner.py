"""A search that is rebuilt from the tables, without Ray."""

import time

import pytest

from orchestration.allocation import Allocation
from orchestration.identity import identity_of
from orchestration.jobs import Report
from orchestration.ledger import Ledger
from orchestration.output import establish
from orchestration.planner import Planner
from orchestration.search import Search
from results import layout
from results.overview import Overview
from results.store import Store
from search_spaces.loading import load_sweep

from support import blobs, tiny_sweep
from trials import loaded


def opened(gpus=0, **keys):
    sweep, store = load_sweep(tiny_sweep(**keys)), Store("out")
    inputs = loaded(sweep, blobs()[0])
    ledger = Ledger(store, establish(store, sweep, inputs, identity_of(sweep, inputs)))
    planner = Planner(sweep, inputs, ledger)
    return Search(planner, ledger, inputs, sweep.file.budget, Allocation(1, 1, gpus, 1))


def report(objective, epochs=8, **more):
    scores = {"stage": "train", "objective": objective, "collapsed": False}
    history = [{"epoch": n, "stage_progress": n / 8, **scores} for n in range(1, epochs + 1)]
    return Report(history, epochs / 8, assignments=blobs()[1], **more)


def finish(search, job, last_report):
    Store("out").write(layout.weights_file(job.trial), b"weights")
    search.receive(job, last_report)


def test_a_resumed_trial_is_not_judged_again_where_it_has_passed():
    search = opened(budget={"trials": 5})
    first = search.next_job()
    assert search.receive(first, report(0.1, epochs=5))
    for _ in range(4):
        finish(search, search.next_job(), report(0.9))

    resumed = opened(budget={"trials": 5})
    assert resumed.next_job() == first
    assert resumed.receive(first, report(0.1, epochs=6))


def test_only_the_best_trials_keep_their_weights_also_across_a_resume():
    store = Store("out")
    for objectives in ([0.9, 0.1, 0.5, 0.2], [0.3, 0.8, 0.4]):
        search = opened(budget={"trials": 9}, pruning=False)
        for objective in objectives:
            finish(search, search.next_job(), report(objective))
    assert set(store.sizes(layout.WEIGHTS)) == set(map(layout.weights_file, (0, 2, 5)))


def test_a_repeat_that_ran_out_of_time_is_run_again():
    search = opened(budget={"trials": 1}, repeats=2)
    finish(search, search.next_job(), report(0.5))
    cut, whole = search.next_job(), search.next_job()
    search.receive(cut, report(0.5, epochs=3, out_of_time=True))
    finish(search, whole, report(0.5))

    resumed = opened(budget={"trials": 1}, repeats=2)
    assert resumed.next_job().seed == cut.seed
    assert resumed.next_job() is None


def test_only_deaths_that_no_lost_node_explains_fail_a_trial():
    search = opened()
    preempted, crashing = search.next_job(), search.next_job()
    for _ in range(5):
        search.note_death(preempted, "", node_losses=[time.monotonic()])
    assert search.is_open(preempted)
    for is_still_open in (True, True, False):
        search.note_death(crashing, "killed", node_losses=[time.monotonic() - 600])
        assert search.is_open(crashing) == is_still_open


def test_gpu_hours_count_work_that_was_lost_and_not_the_wait_for_a_node():
    budget = {"trials": 9, "gpu_hours": 1}
    search = opened(gpus=0.5, budget=budget)
    job = search.next_job()
    assert search.seconds_allowed == 7200
    search.receive(job, report(0.5, epochs=2, seconds=1800, stretch_seconds=1800))
    search.note_death(job, "", node_losses=[time.monotonic()])
    finish(search, job, report(0.5, seconds=3600, stretch_seconds=3600))
    search.meter.note(always=True)
    assert Overview.read(Store("out")).gpu_seconds == pytest.approx(2700, rel=0.05)

    resumed = opened(gpus=0.5, budget=budget)
    resumed.next_job(), resumed.next_job()
    assert resumed.seconds_allowed == pytest.approx(900, rel=0.1)


def test_a_spent_budget_drops_the_waiting_trials_once_there_is_an_answer():
    budget = {"trials": 9, "gpu_hours": 1}
    search = opened(gpus=1, budget=budget)
    first, waiting = search.next_job(), search.next_job()
    search.receive(first, report(0.5, epochs=2, stretch_seconds=3600))
    search.end_late_trials()
    assert search.is_open(waiting)

    finish(search, first, report(0.5, epochs=3, out_of_time=True))
    search.end_late_trials()
    assert not search.is_open(waiting)
    assert not search.has_trials_to_start
    leaders = Overview.read(Store("out")).conditions[0].leaderboard
    assert [row["trial"] for row in leaders] == [first.trial]
    assert opened(gpus=1, budget=budget | {"gpu_hours": 2}).next_job().trial == 2


def test_conditions_that_rescale_the_same_data_share_one_copy():
    settings = {"preprocessing": "cosine", "augmentation": "dropout"}
    sweep = tiny_sweep(settings=settings, objective="agreement", grid={"seed": [0, 1]})
    first, second = loaded(load_sweep(sweep), blobs()[0])
    assert first.train.dataset is second.train.dataset
