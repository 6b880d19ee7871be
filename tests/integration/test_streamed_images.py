"""Images that are decoded by other workers, or that stay on disk, give the same answer."""

import gc
import pickle
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from PIL import Image
from platformdirs import user_cache_path

from orchestration.execution import ray_worker
from orchestration.inputs.sharing import publish_streamed
from orchestration.progress import ProgressCallback
from results.storage.store import Store
from search_spaces.loading import load_sweep
from training.core import disk_array, remote
from training.core.disk_array import DiskArray
from training.data import limits

from support import run_here, tiny_sweep
from trials import loaded, noise_images

CNN = {"encoder": "small_cnn", "encoder_width": 2, "epochs": 2}


@pytest.fixture(autouse=True)
def _photos():
    Path("photos").mkdir()
    for number, image in enumerate(noise_images(150, 8, 8, 3)):
        Image.fromarray(image // 4 + 80 * (number % 3)).save(f"photos/{number:03}.png")
    Path("photos/070.png").write_text("damaged")


def test_images_that_would_crowd_the_memory_stay_on_disk(monkeypatch):
    sweep = load_sweep(tiny_sweep("photos", settings=CNN))
    (resident,) = loaded(sweep)
    monkeypatch.setattr(limits, "STREAMED_SHARE_OF_MEMORY", 1e-9)
    monkeypatch.setattr(limits, "SHARE_OF_MEMORY", 1e-9)
    (streamed,) = loaded(sweep)
    assert isinstance(streamed.train.dataset.x, DiskArray)
    assert streamed.train.fingerprint == resident.train.fingerprint
    assert "from 28.6 kB" in dict(streamed.description.treatments)["Streamed"]


def test_a_sweep_may_begin_to_stream_when_it_is_extended():
    def run(out, trials, stream):
        sweep = tiny_sweep("photos", settings=CNN, resources={"concurrent": 1, "stream": stream})
        return run_here(sweep, test="photos", trials=trials, out=out)

    resident = run("resident", 2, stream=False)
    run("streamed", 1, stream=False)
    streamed = run("streamed", 2, stream=True)
    for table in ("assignments", "predictions", "summary"):
        assert_frame_equal(getattr(streamed, table), getattr(resident, table))
    gc.collect()
    assert not list(user_cache_path("consweep").glob("streamed/*/*.raw"))


@pytest.mark.parametrize(("limit", "streams"), [("max", False), ("100000", True)])
def test_a_containers_limit_counts_as_the_memory(monkeypatch, limit, streams):
    Path("memory.max").write_text(f"{limit}\n")
    monkeypatch.setattr(limits, "CONTAINER_LIMITS", ("memory.max", "absent"))
    (item,) = loaded(load_sweep(tiny_sweep("photos", settings=CNN)))
    assert isinstance(item.train.dataset.x, DiskArray) == streams


def streamed_inputs():
    return loaded(load_sweep(tiny_sweep("photos", settings=CNN, resources={"stream": True})))


def test_fetching_a_shard_waits_out_an_outage(monkeypatch):
    inputs, outages = streamed_inputs(), [OSError("The bucket is down.")]
    publish_streamed(inputs, Store("out"), ProgressCallback())
    samples = inputs[0].train.dataset.x
    wanted = samples[:3]
    samples.files[0].unlink()

    def fetch_once_it_is_up(origin, file):
        if outages:
            raise outages.pop()
        remote.fetch(origin, file)

    monkeypatch.setattr(disk_array, "fetch", fetch_once_it_is_up)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(samples))[:3], wanted)


def test_a_worker_keeps_its_shards_while_another_condition_has_its_turn(monkeypatch):
    monkeypatch.setattr(ray_worker.ray, "get", pickle.loads)  # As from the object store.
    inputs = [*streamed_inputs(), *streamed_inputs()]
    datasets = ray_worker.SharedDatasets([pickle.dumps(item.train.dataset) for item in inputs])
    shard = datasets(0).x.files[0]
    del inputs
    datasets(1)
    gc.collect()
    assert shard.exists()
