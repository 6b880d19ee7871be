"""Data, output and checkpoints on an S3 server."""

import io
import pickle
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from PIL import Image

import consweep
from orchestration.inputs.sharing import publish_streamed
from orchestration.progress import ProgressCallback
from results.storage.store import Store
from search_spaces.loading import load_sweep

from buckets import SAMPLES, check_is_whole, epochs_done, write_sweep
from processes import Driver
from support import SLOW_EPOCHS, command, read, tiny_sweep
from trials import loaded, noise_images

pytestmark = pytest.mark.usefixtures("storage")

OUT, DATA = "s3://sweeps/my run", "s3://sweeps/data/x.npy"


def download(storage, key):
    return storage.client().get_object(Bucket="sweeps", Key=key)["Body"].read()


def test_a_sweep_survives_an_outage_and_its_drivers_death_and_then_predicts(storage):
    for folder in ("first", "second"):
        write_sweep(folder, DATA, is_slow=True, budget={"trials": 2})
    storage.client().upload_file("first/x.npy", "sweeps", "data/x.npy")

    with Driver("run", "sweep.yaml", "--out", OUT, folder="first") as driver:
        driver.until(lambda: epochs_done(OUT, 0) >= 20, "the first trial was under way")
        storage.stop()
        time.sleep(10)
        storage.start()
        assert epochs_done(OUT, 0) < SLOW_EPOCHS
        driver.until(lambda: epochs_done(OUT, 1) >= 30, "the second trial was under way")
        driver.process.kill()
    before, counts = consweep.Result(OUT).trials, []
    assert storage.keys("my run/checkpoints") == ["my run/checkpoints/trial-1.pt"]

    with Driver("run", "sweep.yaml", "--out", OUT, folder="second") as driver:
        driver.succeed(meanwhile=lambda: counts.append(epochs_done(OUT, 1)))
    assert min(counts) >= 30
    assert_frame_equal(consweep.Result(OUT).trials[:1], before)
    check_is_whole(OUT, trials=2)
    assert not storage.keys("my run/checkpoints")

    shown = command("show", OUT).out
    assert "sweep: finished" in shown
    assert "core-hours" in shown
    assert consweep.query(OUT, "SELECT count(*) AS n FROM assignments")["n"].item() == 2 * SAMPLES
    assert command("report", OUT, "--out", "s3://sweeps/copy.html").status == 0
    for key in ("my run/report.html", "copy.html"):
        assert b"240 samples fall into 3 clusters" in download(storage, key)
    assert command("predict", OUT, DATA, "--out", "s3://sweeps/new.csv").status == 0
    predicted = pd.read_csv(io.BytesIO(download(storage, "new.csv")))["cluster"]
    assert len(predicted) == SAMPLES
    assert command("export", OUT, "--out", "s3://sweeps/model.onnx").status == 0
    session = onnxruntime.InferenceSession(download(storage, "model.onnx"))
    (exported,) = session.run(["cluster"], {"input": np.load("first/x.npy")})
    assert exported.tolist() == predicted.tolist()


def test_a_file_that_is_being_replaced_is_read_whole():
    store, versions = Store("s3://sweeps/race"), ["x" * size for size in range(10, 400, 10)]
    store.write("file", b"[]")
    with ThreadPoolExecutor(1) as pool:
        writing = pool.map(lambda text: store.write_json("file", text), versions)
        for _ in versions:
            store.read_json("file")
        list(writing)
    assert store.read_json("file") == versions[-1]


def test_a_folder_in_a_bucket_reads_as_it_does_here_also_after_it_changes(storage):
    for number, name in enumerate(["ash/é 1.png", "ash/2.png", "oak/3.png", "oak/4.png"]):
        file = Path("photos", name)
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), (60 * number, 0, 9)).save(file)
        storage.client().upload_file(file, "sweeps", f"photos/{name}")
    here, there = (read(path, labels="folders") for path in ("photos", "s3://sweeps/photos/"))
    assert (there.ids, there.labels) == (here.ids, here.labels)
    np.testing.assert_array_equal(there.x, here.x)

    storage.client().delete_object(Bucket="sweeps", Key="photos/oak/4.png")
    assert read("s3://sweeps/photos").ids == here.ids[:3]


def test_streamed_images_reach_another_machine_through_the_bucket(storage):
    images = noise_images(40, 3, 8, 8)
    sweep = tiny_sweep(settings={"encoder": "small_cnn"}, resources={"stream": True})
    inputs = loaded(load_sweep(sweep), images)
    publish_streamed(inputs, Store("s3://sweeps/shards here"), ProgressCallback())
    sent, (shard,) = pickle.dumps(inputs[0].train.dataset.x), inputs[0].train.dataset.x.files
    shutil.rmtree(shard.parent)
    np.testing.assert_array_equal(pickle.loads(sent)[:], images)


def test_labels_may_be_in_a_bucket_and_data_is_not_written_over(storage):
    for key, text in {"t.csv": "a,b\n1,2\n3,5\n", "labels.csv": "label\nx\ny\n"}.items():
        storage.client().put_object(Bucket="sweeps", Key=key, Body=text)
    assert read("s3://sweeps/t.csv", labels="s3://sweeps/labels.csv").labels == ["x", "y"]
    assert "File exists" in command("init", "digits", "--out", "s3://sweeps/t.csv").err
    assert command("init", "digits", "--out", "s3://sweeps/digits.yaml").status == 0
    assert "is valid" in command("check", "s3://sweeps/digits.yaml").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["inspect", "s3://sweeps/nothing.csv"], "there is no such file or folder"),
        (["inspect", "https://example.invalid/x.csv"], "or at s3:// or gs://"),
        (["inspect", "s3://key:secret@sweeps/x.csv"], "may not hold credentials"),
        (["show", "s3://key:secret@sweeps/run"], "may not hold credentials"),
        (["show", "s3://sweeps/nothing"], "it does not exist"),
        (["run", "digits", "--out", "s3://no-bucket/run"], "Cannot write to s3://no-bucket/run"),
    ],
)
def test_a_wrong_uri_is_named(arguments, message):
    outcome = command(*arguments)
    assert outcome.status == 2
    assert message in outcome.err
    assert "secret" not in outcome.err
