"""Real drivers and real workers, killed at bad moments."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import ray
from pandas.testing import assert_frame_equal

from orchestration.cluster.session import ray_session
from results.tables.schemas import KEYS
from search_spaces.documents import to_yaml

from processes import Driver, wait_for
from support import ROOT, SLOW_EPOCHS, TIMINGS, blobs, command, slow_sweep, tiny_sweep

WITHOUT_RAY = ("--address", "none")
TWO_TRIALS_ON_TWO_WORKERS = ("--workers", 2, "--trials", 2)


def start(*arguments, folder=".", is_slow=True, **keys):
    np.save(Path(folder, "x.npy"), blobs(240)[0])
    sweep = slow_sweep("x.npy", folder, **keys) if is_slow else tiny_sweep("x.npy", **keys)
    Path(folder, "sweep.yaml").write_text(to_yaml(sweep))
    return Driver("run", "sweep.yaml", "--out", "out", *arguments, folder=folder)


def read(table, out="out"):
    """As a user would, while the sweep runs."""
    started = Path(out, "skipped/all.parquet").exists()
    return pd.read_parquet(Path(out, table)) if started else pd.DataFrame({"trial": []})


def epochs_done(trial):
    try:
        return int((read("epochs")["trial"] == trial).sum())
    except FileNotFoundError:  # The files are being merged.
        return SLOW_EPOCHS


def check_same_tables(expected):
    for table in KEYS:
        found = (
            read(table, out).drop(columns=TIMINGS, errors="ignore") for out in ("out", expected)
        )
        assert_frame_equal(*found, check_exact=True)


def check_nothing_is_left(driver):
    assert wait_for(lambda: not driver.survivors(), "the end of Ray's processes")


def unbroken_run(folder, *arguments):
    with start(*arguments, folder=folder) as driver:
        driver.succeed()
    return folder / "out"


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return unbroken_run(tmp_path_factory.mktemp("unbroken"), *WITHOUT_RAY)


@pytest.fixture(scope="module")
def unbroken_with_two_workers(tmp_path_factory):
    return unbroken_run(tmp_path_factory.mktemp("unbroken"), *TWO_TRIALS_ON_TWO_WORKERS)


def kill_halfway(driver, trial, title):
    """Kill a process, and check that the trial goes on from its checkpoint, not from the start."""
    driver.until(lambda: epochs_done(trial) >= 40, f"trial {trial} was under way")
    driver.titled(title)[-1].kill()
    assert epochs_done(trial) < SLOW_EPOCHS
    counts = []

    def is_done():
        counts.append(epochs_done(trial))
        return counts[-1] == SLOW_EPOCHS

    driver.until(is_done, f"trial {trial} was done")
    assert counts == sorted(counts)


def test_a_killed_driver_resumes_at_once_and_a_larger_budget_adds_trials(unbroken):
    with start("--trials", 2) as driver:
        driver.until(lambda: epochs_done(1) >= 40, "the second trial was under way")
        driver.process.kill()
        driver.status()
        before = read("trials")
        check_nothing_is_left(driver)
    assert before["trial"].tolist() == [0]
    assert "interrupted" in command("show", "out").out

    with start("--trials", 2) as driver:
        driver.succeed()
    assert_frame_equal(read("trials")[:1], before)
    with start(*WITHOUT_RAY) as driver:
        driver.succeed()
    assert read("trials")["param_w_consensus"].nunique() == 3
    check_same_tables(unbroken)


def test_a_killed_worker_goes_on_from_its_checkpoint_and_later_trials_stay_warm(unbroken):
    workers = set()
    with start() as driver:
        kill_halfway(driver, 0, "TrialActor")
        driver.succeed(meanwhile=lambda: workers.update(driver.titled("TrialActor")))
    assert len(workers) == 1
    check_same_tables(unbroken)


def test_a_group_survives_the_death_of_a_worker_and_of_its_leader(unbroken_with_two_workers):
    with start(*TWO_TRIALS_ON_TWO_WORKERS) as driver:
        kill_halfway(driver, 0, "RayTrainWorker")
        kill_halfway(driver, 1, "TrialActor")
        driver.succeed()
        check_nothing_is_left(driver)
    check_same_tables(unbroken_with_two_workers)


def test_a_process_that_the_raylet_does_not_end_does_not_outlive_the_run():
    def start_one():
        return os.getpid(), subprocess.Popen(["sleep", "300"], start_new_session=True).pid

    with ray_session("local"):
        worker, stray = map(psutil.Process, ray.get(ray.remote(start_one).remote()))
        worker.suspend()
    assert all(each.status() == "zombie" for each in psutil.wait_procs([stray], timeout=10)[1])


def test_a_trial_whose_worker_keeps_dying_fails_alone():
    killed = set()

    def kill_the_first_trials_worker():
        if epochs_done(0) and len(killed) < 3:
            for worker in set(driver.titled("TrialActor")) - killed:
                worker.kill()
                killed.add(worker)

    with start("--trials", 2) as driver:
        driver.succeed(meanwhile=kill_the_first_trials_worker)
    trials = read("trials")
    assert trials["state"].tolist() == ["failed", "complete"]
    assert "worker died 3 times" in trials["error"][0]


@pytest.mark.parametrize("where", [WITHOUT_RAY, ("--workers", 2)])
def test_nan_and_lack_of_memory_fail_that_trial_alone(where):
    search = {
        "hidden_dim": {"choice": [16, 10**13]},
        "temperature": {"choice": [0.1, 1e-45], "when": {"hidden_dim": 16}},
    }
    with start(*where, is_slow=False, search=search, pruning=False) as driver:
        driver.succeed()
    trials = read("trials").sort_values(["param_hidden_dim", "param_temperature"])
    assert trials["state"].tolist() == ["failed", "complete", "failed"]
    assert "NaN" in trials["error"].iloc[0]
    assert "allocate memory" in trials["error"].iloc[2]
    assert len(read("predictions")) == 240
    assert "1 failed with Diverged" in driver.output


def test_an_exception_in_one_worker_of_a_group_does_not_hang_the_other():
    with start("--workers", 2, "--trials", 1) as driver:
        driver.until(lambda: "Starting Ray" in driver.output, "the folder was set up")
        Path("out/checkpoints").symlink_to("nowhere")  # Only the leader writes there.
        assert driver.status() == 1
    assert "checkpoints" in read("trials")["error"][0]
    assert "No trial of the sweep gave a usable answer" in driver.output


def test_a_storage_error_in_the_driver_ends_the_run_with_its_cause():
    with start() as driver:
        driver.until(lambda: "Starting Ray" in driver.output, "the folder was set up")
        Path("out/epochs/trial-000000.parquet/in the way").mkdir(parents=True)
        assert driver.status() == 1
        check_nothing_is_left(driver)
    assert "trial-000000.parquet" in driver.output
    assert "Traceback" not in driver.output


def test_a_sweep_whose_first_trials_all_fail_stops_and_says_why():
    with start(*WITHOUT_RAY, "--trials", 50, "--set", "temperature=1e-45") as driver:
        assert driver.status() == 1
    assert read("trials")["state"].tolist() == ["failed"] * 4
    assert "4 failed with Diverged: The loss became NaN" in driver.output
    assert "Traceback" not in driver.output
    assert "sweep: failed" in command("show", "out").out


def test_ctrl_c_leaves_a_resumable_sweep_and_no_process(unbroken):
    moments = {
        "Ray was starting": lambda driver: driver.titled("gcs_server"),
        "the second trial was under way": lambda _: epochs_done(1) >= 20,
    }
    for what, has_come in moments.items():
        with start() as driver:
            driver.until(lambda: has_come(driver), what)  # noqa: B023 (called at once)
            os.killpg(driver.process.pid, signal.SIGINT)
            assert driver.status() == 1
            check_nothing_is_left(driver)
        assert "Interrupted" in driver.output
        assert "Traceback" not in driver.output
    with start(*WITHOUT_RAY) as driver:
        driver.succeed()
    check_same_tables(unbroken)


def test_a_second_driver_is_refused_and_sigterm_frees_the_sweep():
    with start("--trials", 1000, "--workers", 2) as driver:
        driver.until(lambda: epochs_done(0), "the first trial was under way")
        second = command("run", "sweep.yaml", "--out", "out")
        assert second.status == 2
        assert f"in use by another driver (process {driver.process.pid}" in second.err
        assert "sweep: running" in command("show", "out").out
        driver.process.terminate()
        assert driver.status() == 1
        check_nothing_is_left(driver)
    assert not Path("out/lease.json").exists()


def test_resources_that_can_never_be_met_are_an_error():
    with start("--workers", 100) as driver:
        assert driver.status() == 2
        check_nothing_is_left(driver)
    assert "a trial needs 100 worker(s)" in driver.output


def test_the_budget_ends_a_group_that_hangs_and_the_other_trial_answers():
    shutil.copy(ROOT / "tests/faulty_method.py", "faulty.py")
    methods = {
        fault: {"method": "faulty:Faulty", "trials": 1, "settings": {"fault": fault, "epochs": 2}}
        for fault in ("none", "hang")
    }
    with start("--workers", 2, is_slow=False, methods=methods, budget={"minutes": 2}) as driver:
        driver.succeed()
        check_nothing_is_left(driver)
    assert read("trials")["state"].tolist() == ["complete", "failed"]
    assert "the budget was spent" in read("trials")["error"][1]
    assert len(read("predictions")) == 240


def test_a_pack_goes_on_from_its_checkpoints_when_its_worker_is_killed():
    with start(resources={"concurrent": 1, "fuse": 3}) as driver:
        kill_halfway(driver, 2, "TrialActor")
        driver.succeed()
    assert read("trials")["state"].tolist() == ["complete"] * 3
    assert read("epochs").groupby("trial").size().tolist() == [SLOW_EPOCHS] * 3
    assert "run alone" not in driver.output
