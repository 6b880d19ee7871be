"""What must hold on S3 and on Cloud Storage, against servers on loopback."""

import json
import logging
import socket
import time
from pathlib import Path
from types import SimpleNamespace

import boto3
import numpy as np
import pytest
from moto.server import ThreadedMotoServer

import consweep
from results.storage import lease
from results.storage.lease import Holder, Lease
from results.storage.store import OutputError, Store

from buckets import CREDENTIALS
from cloud_storage import cloud_storage, free_port
from support import blobs, run_here, tiny_sweep


@pytest.fixture(scope="module")
def google():
    with cloud_storage() as server:
        yield server


@pytest.fixture
def s3_uri(monkeypatch):
    for name, value in CREDENTIALS.items():
        monkeypatch.setenv(name, value)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    boto3.client("s3", endpoint_url=f"http://127.0.0.1:{port}").create_bucket(Bucket="leases")
    yield f"s3://leases/run?endpoint_override=127.0.0.1:{port}&scheme=http"
    server.stop()


@pytest.fixture(params=["s3", "gs"])
def bucket(request, google):
    uri = request.getfixturevalue("s3_uri") if request.param == "s3" else google.uri("my lease")
    store = Store(uri)
    store.delete("lease.json")
    return store


def take_from_elsewhere(store):
    holder = Holder(token="theirs", host="elsewhere", pid=1, heartbeat=time.time())
    store.write_json("lease.json", holder.model_dump())


def between_reading_and_writing(monkeypatch, action):
    """The lease asks for its host's name as it makes what it is about to write."""

    def gethostname():
        action()
        return "here"

    monkeypatch.setattr(Holder, "is_here", property(lambda holder: holder.host == "here"))
    monkeypatch.setattr(lease, "socket", SimpleNamespace(gethostname=gethostname))


@pytest.mark.parametrize("has_expired_lease", [False, True])
def test_of_two_drivers_that_both_find_it_free_only_one_gets_the_lease(
    bucket, monkeypatch, has_expired_lease
):
    if has_expired_lease:
        old = Holder(token="old", host="gone", pid=1, heartbeat=0)
        bucket.write_json("lease.json", old.model_dump())
    between_reading_and_writing(monkeypatch, lambda: take_from_elsewhere(bucket))
    with pytest.raises(OutputError, match=r"in use by another driver.*elsewhere"), Lease(bucket):
        pass
    assert Holder.read(bucket).token == "theirs"


def test_a_lease_is_renewed_and_given_up(bucket):
    with Lease(bucket, heartbeat_seconds=0.05) as held:
        first = Holder.read(bucket)
        while Holder.read(bucket) == first:
            held.check()
        assert Holder.read(bucket).host == socket.gethostname()
    assert Holder.read(bucket) is None


def run(out):
    return run_here(tiny_sweep(), data=blobs()[0], trials=1, out=out)


def test_a_prefix_with_a_users_file_in_a_subfolder_is_not_taken_for_empty(google):
    google.put("mine/checkpoints/mine.pt", b"weights")
    with pytest.raises(consweep.InputError, match="not empty and holds no sweep"):
        run(google.uri("mine"))
    assert google.keys("mine/") == ["mine/checkpoints/mine.pt"]


@pytest.mark.parametrize("is_bucket", [True, False])
def test_a_sweep_deletes_only_what_it_wrote(google, is_bucket):
    out = google.uri("run") if is_bucket else Path("run")
    assert len(run(out).predictions) == 120
    store = Store(out)
    mine = ["checkpoints/mine.pt", "running/notes.json", "streamed/a/b", "trials/mine.parquet"]
    mine += [] if is_bucket else [".mine.partial"]
    for name in mine:
        google.put(f"run/{name}", b"mine") if is_bucket else store.write(name, b"mine")
    assert len(run(out).trials) == 1
    assert [store.read(name) for name in mine] == [b"mine"] * len(mine)
    assert consweep.load(out).predict(blobs()[0]).shape == (120,)


def test_a_whole_study_takes_place_in_a_bucket(google):
    np.save("x.npy", blobs()[0])
    first, here = google.uri("study/first"), {"address": "none", "progress": False}
    epochs = run_here(tiny_sweep("x.npy"), trials=2, out=first).epochs
    again = consweep.trial(first, 1, progress=False)
    assert again["loss"].tolist() == pytest.approx(epochs.query("trial == 1")["loss"].tolist())
    before = consweep.Result(first).predictions
    consweep.edit(first, "merge", 0, 2)
    assert set(consweep.load(first).predict("x.npy")) == {0, 1}
    hinted = run_here(tiny_sweep("x.npy"), trials=2, out=first, hints={0: "one"})
    assert hinted.predictions["cluster"].nunique() == 2
    for _ in range(2):
        consweep.edit(first, "undo")
    assert consweep.Result(first).predictions.equals(before)
    final = consweep.retrain(first, seeds=2, out=google.uri("study/final"), **here)
    assert consweep.load(final.out).predict("x.npy").shape == (120,)
    ablation = consweep.ablate(first, "epochs", [1], seeds=2, out=google.uri("study/less"), **here)
    assert len(ablation.differences)
    second = run_here(tiny_sweep("x.npy"), trials=1, start_from=first, out=google.uri("study/next"))
    assert (
        second.trials["param_w_consensus"][0]
        == json.loads(final.trials["settings"][0])["w_consensus"]
    )


def test_a_file_that_is_deleted_as_it_is_read_is_not_found(s3_uri):
    store = Store(s3_uri)
    store.write("lease.json", b"{}")
    real = store.filesystem

    def open_and_delete(path, **options):
        stream = real.open_input_stream(path, **options)
        real.delete_file(path)
        return stream

    store.filesystem = SimpleNamespace(
        open_input_stream=open_and_delete, get_file_info=real.get_file_info
    )
    with pytest.raises(FileNotFoundError):
        store.read("lease.json")
