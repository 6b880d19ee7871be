"""A driver's writes to a bucket."""

import pickle
import threading
from functools import partial

import pytest

from results.storage.background import BackgroundWrites


def test_a_trials_writes_keep_their_order_and_hold_up_nobody():
    writes, done = BackgroundWrites(), []
    may_go_on, is_other_done = threading.Event(), threading.Event()
    writes.submit(0, may_go_on.wait)
    writes.submit(0, partial(done.append, "epochs"), is_interim=True)
    writes.submit(0, partial(done.append, "row"))
    writes.submit(1, is_other_done.set)
    assert is_other_done.wait(60)
    assert not done
    may_go_on.set()
    writes.flush()
    assert done == ["epochs", "row"]


def test_a_store_that_falls_behind_gets_only_the_latest_epochs():
    writes, done, may_go_on = BackgroundWrites(), [], threading.Event()
    for trial in range(1, 100):
        writes.submit(trial, may_go_on.wait)
    for epoch in range(5):
        writes.submit(0, partial(done.append, epoch), is_interim=True)
    writes.submit(0, partial(done.append, "row"))
    may_go_on.set()
    writes.flush()
    assert done == [4, "row"]


def test_it_can_be_sent_to_a_worker():
    writes, done = pickle.loads(pickle.dumps(BackgroundWrites())), []
    writes.submit(0, partial(done.append, "row"))
    writes.flush()
    assert done == ["row"]


def test_no_row_follows_a_write_that_failed():
    writes, done, may_go_on = BackgroundWrites(), [], threading.Event()

    def fail():
        may_go_on.wait()
        raise OSError("the bucket is gone")

    writes.submit(0, fail)
    writes.submit(0, partial(done.append, "row"))
    may_go_on.set()
    with pytest.raises(OSError, match="is gone"):
        writes.flush()
    with pytest.raises(OSError, match="is gone"):
        writes.submit(1, partial(done.append, "another"))
    assert not done
