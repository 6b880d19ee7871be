"""`ray up` on two hosts, with the example file for machines that are reached by SSH."""

import contextlib
import os
import time
from pathlib import Path

from pandas.testing import assert_frame_equal

import consweep
from results.storage.lease import SILENT_SECONDS
from results.storage.store import Store

from buckets import check_is_whole, epochs_done, write_sweep
from hosts import HEAD, WORKER, Hosts, ray, with_marked_lines
from processes import Driver, wait_for
from support import command

OUT = "s3://sweeps/by-ssh"


@contextlib.contextmanager
def cluster_up(storage, monkeypatch):
    with Hosts(storage) as hosts:
        for address in (HEAD, WORKER):
            hosts.boot(address, RAY_OVERRIDE_RESOURCES='{"CPU": 1}')
        changes = {"192.0.2.10": HEAD, "192.0.2.11": WORKER, "~/.ssh/id_ed25519": str(hosts.key)}
        monkeypatch.setenv("TMPDIR", os.fspath(hosts.folder))  # Ray keeps its notes on them there.
        ray("up", with_marked_lines("examples/cluster/ssh.yaml", changes))
        yield hosts


def submit(*arguments):
    return Driver("submit", "cluster.yaml", "sweep.yaml", "--workers", 2, "--out", OUT, *arguments)


def test_a_sweep_outlives_the_laptop_and_then_the_head(storage, monkeypatch):
    write_sweep(is_slow=True, budget={"trials": 2})
    with cluster_up(storage, monkeypatch) as hosts:
        local = command("submit", "cluster.yaml", "digits", "--out", hosts.own_disk / "out")
        assert local.status == 2
        assert f"{WORKER} cannot use {hosts.own_disk}/out" in local.out

        with submit() as laptop:
            laptop.until(lambda: epochs_done(OUT, 0), "the first trial was under way")
        for host in (HEAD, WORKER):
            assert sum("RayTrainWorker" in title for title in hosts.titles_on(host)) == 1

        with Driver("attach", "cluster.yaml", OUT) as laptop:
            laptop.until(lambda: "Trial 0 complete" in laptop.output, "the first trial ended")
            wait_for(lambda: epochs_done(OUT, 1) >= 20, "the second trial")
            hosts.pull_the_plug()
            assert laptop.status() == 1
        assert "The connection to the cluster was lost" in laptop.output
    before = consweep.Result(OUT).trials
    assert len(before) == 1
    staged = storage.keys("by-ssh/staged")
    assert len(staged) == 1

    with cluster_up(storage, monkeypatch):
        _leave_of_the_lease(seconds=25)
        with submit() as laptop:
            laptop.succeed()
        ray("down", Path("cluster.yaml").absolute())
    assert "Making sure that the driver on host-10 is gone" in laptop.output
    assert storage.keys("by-ssh/staged") == staged
    assert_frame_equal(consweep.Result(OUT).trials[:1], before)
    check_is_whole(OUT, trials=2)


def _leave_of_the_lease(seconds):
    store = Store(OUT)
    heartbeat = time.time() + seconds - SILENT_SECONDS
    store.write_json("lease.json", store.read_json("lease.json") | {"heartbeat": heartbeat})
