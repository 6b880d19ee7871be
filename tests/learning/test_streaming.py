"""Samples that stay on disk."""

import gc
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from training.core import disk_array
from training.core.disk_array import DiskArray
from training.core.errors import InputError
from training.core.scratch_dir import ScratchDir
from training.learning.device_data import DeviceData
from training.learning.distributed import WorkerGroup

from trials import finished, new_trial, noise_images, on_cpu, saved_state

IMAGES = noise_images(90, 3, 8, 8)


@pytest.fixture(autouse=True)
def _small_shards(monkeypatch, tmp_path):
    monkeypatch.setattr(disk_array, "SHARD_BYTES", 4000)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def on_disk(x):
    return DiskArray(np.array_split(x, 7), (len(x) + 5, *x.shape[1:]), x.dtype)


def streamed(data):
    return DeviceData(replace(data.dataset, x=on_disk(data.dataset.x)), torch.device("cpu"))


@pytest.mark.parametrize("x", [IMAGES, (IMAGES / 255).astype(np.float32)])
def test_it_is_indexed_like_an_array_and_pickled_without_its_rows(x):
    written = on_disk(x)
    stored = pickle.loads(pickle.dumps(written))
    assert len(stored.files) > 2
    assert len(pickle.dumps(stored)) < 1000
    for rows in (5, slice(20, 200), slice(None), np.array([89, 0, 41, 0]), np.array([], int)):
        np.testing.assert_array_equal(stored[rows], x[rows])
    np.testing.assert_array_equal(list(stored), x)


@pytest.mark.parametrize(
    ("method", "settings"),
    [("concurl", {}), ("concurl", {"augmentation": "neighbours"}), ("score", {})],
)
def test_a_streamed_trial_that_is_resumed_ends_exactly_as_one_in_memory(method, settings):
    data = on_cpu(IMAGES, np.arange(90) % 3)
    settings = {"encoder": "small_cnn", "encoder_width": 2, **settings}
    resident = finished(new_trial(data, method, **settings))
    broken, restored = (new_trial(streamed(data), method, **settings) for _ in range(2))
    broken.advance()
    restored.load_state_dict(saved_state(broken))
    assert finished(restored).history == resident.history
    assert_close(restored.method.state_dict(), resident.method.state_dict(), atol=0, rtol=0)


def test_each_worker_reads_only_its_own_rows_and_reads_them_once(monkeypatch):
    data, read, reading = streamed(on_cpu(IMAGES)), [], DiskArray.__getitem__
    monkeypatch.setattr(DiskArray, "__getitem__", lambda x, r: read.extend(r) or reading(x, r))
    for rank in (0, 1):
        trial = new_trial(data, encoder="small_cnn", batch_size=30)
        trial._group = WorkerGroup(rank, 2)
        source = trial.batches_for(trial.method.stages()[0])
        assert [len(source.batch(step).views[1]) for step in range(3)] == [15] * 3
    assert sorted(read) == list(range(90))


def test_another_machine_fetches_only_the_shards_that_it_needs(tmp_path):
    stored = on_disk(IMAGES)
    stored.origin = str(shutil.copytree(stored.files[0].parent, tmp_path / "bucket"))
    sent, folder = pickle.dumps(stored), stored.files[0].parent
    del stored
    gc.collect()
    assert not folder.exists()
    elsewhere = pickle.loads(sent)
    np.testing.assert_array_equal(elsewhere[-3:], IMAGES[-3:])
    assert sum(file.exists() for file in elsewhere.files) == 1


def test_what_a_killed_run_left_is_removed_and_what_is_held_is_not():
    held = ScratchDir()
    program = f"import os, {ScratchDir.__module__} as s; kept = s.ScratchDir(); os._exit(0)"
    subprocess.run([sys.executable, "-c", program], check=True)
    assert len(list(held.folder.parent.iterdir())) == 2
    new = ScratchDir()
    assert set(held.folder.parent.iterdir()) == {held.folder, new.folder}


def test_a_disk_that_is_too_small_or_a_shard_that_is_cut_short_is_named():
    with pytest.raises(InputError, match="XDG_CACHE_HOME"):
        DiskArray([], (10**12, 3, 224, 224), IMAGES.dtype)
    stored = on_disk(IMAGES)
    stored.files[0].write_bytes(b"")
    with pytest.raises(OSError, match="cut short"):
        stored[0]
