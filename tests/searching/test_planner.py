"""A planner that is rebuilt from the tables, without Ray."""

from orchestration.allocation import Allocation
from orchestration.identity import identity_of
from orchestration.jobs import Report
from orchestration.ledger import Ledger
from orchestration.output import establish
from orchestration.planner import Planner
from orchestration.search import Search
from results.store import Store
from search_spaces.loading import load_sweep

from support import blobs, tiny_sweep
from trials import loaded


def opened(**keys):
    sweep, store = load_sweep(tiny_sweep(**keys)), Store("out")
    inputs = loaded(sweep, blobs()[0])
    ledger = Ledger(store, establish(store, sweep, inputs, identity_of(sweep, inputs)))
    planner = Planner(sweep, inputs, ledger)
    return Search(planner, ledger, inputs, sweep.file.budget, Allocation(1, 1, 0, 1))


def report(objective, epochs=8, **more):
    scores = {"stage": "train", "objective": objective, "collapsed": False}
    history = [{"epoch": n, "stage_progress": n / 8, **scores} for n in range(1, epochs + 1)]
    return Report(history, epochs / 8, **more)


def test_a_resumed_trial_is_not_judged_again_where_it_has_passed():
    search = opened(budget={"trials": 5})
    first = search.next_job()
    assert search.receive(first, report(0.1, epochs=5))
    for _ in range(4):
        search.receive(search.next_job(), report(0.9))

    resumed = opened(budget={"trials": 5})
    assert resumed.next_job() == first
    assert resumed.receive(first, report(0.1, epochs=6))


def test_a_repeat_that_ran_out_of_time_is_run_again():
    search = opened(budget={"trials": 1}, repeats=2)
    search.receive(search.next_job(), report(0.5))
    cut, whole = search.next_job(), search.next_job()
    search.receive(cut, report(0.5, epochs=3, out_of_time=True))
    search.receive(whole, report(0.5))

    resumed = opened(budget={"trials": 1}, repeats=2)
    assert resumed.next_job().seed == cut.seed
    assert resumed.next_job() is None
