"""Images that are decoded by other workers, or that stay on disk, give the same answer."""

import gc
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from PIL import Image
from platformdirs import user_cache_path

import consweep
from orchestration import remote_workforce
from orchestration.allocation import Allocation
from orchestration.cluster import Cluster
from orchestration.held_out import InMemory
from orchestration.helper import Helper
from orchestration.inputs import InputLoader
from orchestration.progress import Watcher
from search_spaces.loading import load_sweep
from training.data import limits
from training.data.disk_array import DiskArray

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
    assert "Streamed" in dict(streamed.description.treatments)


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
