"""After a power cut, a file that was renamed but not flushed is empty."""

import os
import shutil
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

import consweep
from orchestration.search.scheduler import Scheduler
from results.storage.prediction_file import replacing
from results.storage.store import Store
from training.core.remote import fetch

from support import TIMINGS, blobs, command, run_here, tiny_sweep

SWEEP = tiny_sweep(settings={"eval_every": 2, "checkpoint_seconds": 0}, pruning=False)


def run(out):
    return run_here(SWEEP, data=blobs()[0], out=out)


@pytest.fixture(scope="module")
def sweeps(tmp_path_factory):
    """One that has finished, and a copy from the middle of its last trial."""
    folder, receive = tmp_path_factory.mktemp("cut"), Scheduler.receive

    def copy_and_receive(scheduler, spec, update):
        if (spec.trial, len(update.history)) == (2, 6):
            shutil.copytree(folder / "finished", folder / "interrupted")
        return receive(scheduler, spec, update)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Scheduler, "receive", copy_and_receive)
        run(folder / "finished")
    return folder


def with_emptied(sweeps, state, pattern):
    shutil.copytree(sweeps / state, "out")
    files = list(Path("out").glob(pattern))
    assert files
    for file in files:
        file.write_bytes(b"")


def check_is_as_unbroken(sweeps, tables=("trials", "epochs", "assignments", "predictions")):
    for table in tables:
        both = (getattr(consweep.Result(out), table) for out in ("out", sweeps / "finished"))
        assert_frame_equal(*(rows.drop(columns=TIMINGS, errors="ignore") for rows in both))


@pytest.mark.parametrize(
    ("state", "pattern"),
    [
        *(("interrupted", name) for name in ("status.json", "lease.json", "sweep.yaml")),
        *(("interrupted", f"{folder}/*") for folder in ("running", "checkpoints", "weights")),
        ("interrupted", "epochs/trial-000002.parquet"),
        ("interrupted", "assignments/trial-000000.parquet"),
        ("interrupted", "*/all.parquet"),
        ("finished", "models/*"),
        ("finished", "weights/*"),
        ("finished", "predictions/*"),
    ],
)
def test_the_same_command_rebuilds_it(sweeps, state, pattern):
    with_emptied(sweeps, state, pattern)
    run("out")
    check_is_as_unbroken(sweeps)
    assert "sweep: finished" in command("show", "out").out
    assert consweep.load("out").predict(blobs()[0]).shape == (120,)


def test_a_trial_whose_row_is_lost_is_replaced_and_leaves_nothing_behind(sweeps):
    with_emptied(sweeps, "interrupted", "trials/trial-000001.parquet")
    result = run("out")
    assert result.trials["trial"].tolist() == [0, 2, 3]
    assert set(result.epochs["trial"]) == set(result.assignments["trial"]) == {0, 2, 3}


def test_lost_curves_cost_no_trial(sweeps):
    with_emptied(sweeps, "finished", "epochs/*")
    assert run("out").epochs.empty
    check_is_as_unbroken(sweeps, ["trials", "predictions"])


def test_a_lost_manifest_is_named_with_the_remedy(sweeps):
    with_emptied(sweeps, "finished", "manifest.json")
    with pytest.raises(
        consweep.InputError, match=r"manifest\.json is damaged: it is empty.*Restore"
    ):
        run("out")


def test_all_finished_trials_are_run_again_only_if_the_user_says(sweeps):
    with_emptied(sweeps, "finished", "trials/*")
    with pytest.raises(consweep.InputError, match=r"trials/all\.parquet is empty.*delete it"):
        run("out")
    Path("out/trials/all.parquet").unlink()
    run("out")
    check_is_as_unbroken(sweeps)


def write_through_the_store():
    Store(".").write("file", b"whole")


def write_an_output_file():
    with replacing("file") as partial:
        partial.write_bytes(b"whole")


def download():
    Store("origin").write("file", b"whole")
    fetch(str(Path("origin").absolute()), Path("file").absolute())


@pytest.mark.parametrize("write", [write_through_the_store, write_an_output_file, download])
def test_a_file_is_flushed_before_it_gets_its_name(monkeypatch, write):
    flushed = []

    def note(descriptor):
        flushed.append((os.fstat(descriptor).st_ino, Path("file").exists()))

    monkeypatch.setattr(os, "fsync", note)
    write()
    assert (Path("file").stat().st_ino, False) in flushed
