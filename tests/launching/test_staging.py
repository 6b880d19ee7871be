"""What `submit` sends along with a sweep."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from orchestration.inputs.identity import identity_of
from orchestration.launching.staging import check_local_data, pack
from orchestration.progress import ProgressCallback
from results.storage.store import Store
from search_spaces.loading import load_sweep
from training.core.errors import InputError

from support import blobs, tiny_sweep
from trials import loaded, noise_images


def packed(sweep):
    Path("job").mkdir(exist_ok=True)
    return Path("job", pack(sweep, Store("out"), Path("job"), ProgressCallback()))


def staged_files():
    return {file: file.stat().st_mtime_ns for file in Path("out").rglob("*") if file.is_file()}


@pytest.fixture
def photos():
    Path("mine/photos/.thumbnails").mkdir(parents=True)
    Path("mine/photos/.thumbnails/big").write_text("not data")
    for number, pixels in enumerate(noise_images(6, 8, 8)):
        Image.fromarray(pixels).save(f"mine/photos/{number}.png")
    lines = (f"photos/{number}.png,{number % 2}\n" for number in range(6))
    Path("mine/list.csv").write_text("file,label\n" + "".join(lines))


def test_the_packed_sweep_is_the_same_one_without_the_originals(photos):
    np.save("mine/x.npy", blobs()[0])
    np.save("mine/truth.npy", blobs()[1])
    cells = ["mine/photos", {"path": "mine/x.npy", "labels": "mine/truth.npy"}, "sklearn:digits"]
    sweep = load_sweep(tiny_sweep("mine/x.npy", grid={"data": cells}))
    expected, file = identity_of(sweep, loaded(sweep)), packed(sweep)
    shutil.rmtree("mine")
    there = load_sweep(file)
    assert identity_of(there, loaded(there)) == expected
    assert len(staged_files()) == 8


def test_only_what_is_missing_or_cut_short_is_sent_again(photos):
    sweep = load_sweep(tiny_sweep("mine/photos"))
    packed(sweep)
    before = staged_files()
    cut = next(iter(before))
    cut.write_bytes(b"\x89PNG")
    packed(sweep)
    assert cut.read_bytes() == Path("mine/photos", cut.name).read_bytes()
    assert staged_files() | {cut: 0} == before | {cut: 0}


def test_changed_data_does_not_replace_what_was_staged():
    for seed in (0, 1):
        np.save("x.npy", blobs(120 + seed)[0])
        packed(load_sweep(tiny_sweep("x.npy")))
    assert sorted(len(np.load(file)) for file in staged_files()) == [120, 121]


def test_a_table_of_paths_is_refused_with_the_way_round(photos):
    with pytest.raises(InputError, match="Give their folder as --data"):
        check_local_data(load_sweep(tiny_sweep("mine/list.csv")))
