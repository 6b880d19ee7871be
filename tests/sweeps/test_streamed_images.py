"""Images that are decoded by other workers, or that stay on disk, give the same answer."""

import gc
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from pandas.testing import assert_frame_equal
from PIL import Image
from platformdirs import user_cache_path

import consweep
from orchestration import remote_workforce, runner
from orchestration.allocation import Allocation
from orchestration.cluster import Cluster
from orchestration.held_out import InMemory
from orchestration.helper import Helper
from orchestration.inputs import InputLoader
from orchestration.progress import Watcher
from orchestration.sharing import publish_streamed, shared
from results.store import Store
from search_spaces.loading import load_sweep
from training.data import disk_array, limits, remote
from training.data.disk_array import DiskArray
from training.distributed import Team

from support import tiny_sweep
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


@pytest.mark.usefixtures("shared_ray")
def test_a_sweep_may_begin_to_stream_when_it_is_extended():
    def run(out, trials, stream):
        sweep = tiny_sweep("photos", settings=CNN, resources={"concurrent": 1, "stream": stream})
        return consweep.run(sweep, test="photos", trials=trials, out=out, progress=False)

    resident = run("resident", 2, stream=False)
    run("streamed", 1, stream=False)
    streamed = run("streamed", 2, stream=True)
    for table in ("assignments", "predictions", "summary"):
        assert_frame_equal(getattr(streamed, table), getattr(resident, table))
    gc.collect()
    assert not list(user_cache_path("consweep").glob("streamed/*/*.raw"))


@pytest.mark.usefixtures("shared_ray")
def test_several_workers_decode_what_one_process_would(monkeypatch):
    monkeypatch.setattr(remote_workforce, "IMAGES_PER_WORKER", 50)
    monkeypatch.setattr(remote_workforce, "FILES_PER_TASK", 7)
    sweep = load_sweep(tiny_sweep("photos", settings=CNN))
    helper = Helper(Cluster({}), Allocation(1, 1, 0, 2), sweep.plugins, print)
    workforce = remote_workforce.RemoteWorkforce(helper)
    loader = InputLoader(
        sweep, InMemory(), Watcher(), may_pick_pretrained=False, workforce=workforce
    )
    try:
        spread = loader.load(sweep.conditions[0]).train
        assert len(helper._actors) == 2
    finally:
        helper.release()
    alone = loaded(sweep)[0].train
    np.testing.assert_array_equal(spread.dataset.x, alone.dataset.x)
    assert spread.skipped == alone.skipped
    assert spread.skipped["id"] == ["070.png"]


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
    publish_streamed(inputs, Store("out"), Watcher())
    samples = inputs[0].train.dataset.x
    wanted = samples[:3]
    samples.files[0].unlink()

    def fetch_once_it_is_up(origin, file):
        if outages:
            raise outages.pop()
        remote.fetch(origin, file)

    monkeypatch.setattr(disk_array, "fetch", fetch_once_it_is_up)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(samples))[:3], wanted)


@pytest.mark.usefixtures("shared_ray")
def test_a_worker_keeps_its_shards_while_another_condition_has_its_turn(monkeypatch):
    # The runner sets up the process that it is in, which here is the tests' own.
    monkeypatch.setattr(runner, "keep_freed_memory", lambda: None)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
    inputs = [*streamed_inputs(), *streamed_inputs()]
    allocation = Allocation(1, torch.get_num_threads(), 0, 1)
    plugins = load_sweep(tiny_sweep("photos")).plugins
    worker = runner.Runner(runner.Workplace("out", shared(inputs), plugins), allocation, Team())
    shard = worker._data_for(SimpleNamespace(condition=0)).dataset.x.files[0]
    del inputs
    worker._data_for(SimpleNamespace(condition=1))
    gc.collect()
    assert shard.exists()
