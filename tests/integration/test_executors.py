"""What every executor must do, and what only Ray's does. They share one Ray."""

import gc
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import ray
import torch
from pandas.testing import assert_frame_equal
from PIL import Image

import consweep
from orchestration.cluster import remote_features
from orchestration.cluster.actor_pool import ActorPool
from orchestration.cluster.allocation import Allocation
from orchestration.cluster.nodes import Cluster
from orchestration.cluster.session import ray_session
from orchestration.execution.selection import EXECUTORS, open_executor
from orchestration.inputs.held_out import InMemory
from orchestration.inputs.loader import load_inputs
from orchestration.progress import ProgressCallback
from results.tables.schemas import KEYS
from search_spaces.documents import to_yaml
from search_spaces.loading import load_sweep

from processes import wait_for
from support import ROOT, TIMINGS, blobs, run_here, tiny_sweep
from trials import loaded, noise_images

ON_RAY = None
every_executor = pytest.mark.parametrize("address", [ON_RAY, *EXECUTORS])

X, LABELS = blobs()
SWEEP = tiny_sweep(search={"learning_rate": {"log": [1e-4, 1e-1]}}, repeats=1)
SWEEP["methods"]["spectral"] = {"trials": 1}


@pytest.fixture(scope="module", autouse=True)
def _callers_ray():
    with ray_session(None):
        yield


def run(out, address, sweep=SWEEP, **options):
    return run_here(sweep, **{"data": X, "labels": LABELS, **options}, address=address, out=out)


@pytest.fixture(scope="module")
def in_process(tmp_path_factory):
    return run(tmp_path_factory.mktemp("executors") / "out", "none", trials=8)


def check_same_tables(found, expected):
    for table in KEYS:
        both = (getattr(sweep, table) for sweep in (found, expected))
        untimed = (rows.drop(columns=TIMINGS, errors="ignore") for rows in both)
        assert_frame_equal(*untimed, check_exact=True)


def test_ray_gives_the_same_tables_and_is_left_running_and_free(in_process):
    check_same_tables(run("out", ON_RAY, trials=8), in_process)
    assert set(in_process.trials["state"]) == {"complete", "pruned"}
    gc.collect()
    cpus = ray.cluster_resources()["CPU"]
    assert wait_for(lambda: ray.available_resources().get("CPU") == cpus, "idle CPUs")
    assert "TUNE_DISABLE_SIGINT_HANDLER" not in os.environ


def test_a_sweep_that_was_begun_one_way_is_resumed_the_other_way():
    sweep = SWEEP | {"repeats": 0}
    for trials, address in ((2, "none"), (4, ON_RAY), (6, "none")):
        resumed = run("resumed", address, sweep, trials=trials)
    check_same_tables(resumed, run("unbroken", "none", sweep, trials=6))


@every_executor
def test_a_trial_that_hangs_or_raises_fails_alone(address):
    shutil.copy(ROOT / "tests/faulty_method.py", "faulty.py")
    methods = {
        fault: {"method": "faulty:Faulty", "trials": 1, "settings": {"fault": fault, "epochs": 2}}
        for fault in ("hang", "raise", "none")
    }
    # A new worker's first step has imports to make, and the limit must cover them.
    budget = {"stall_minutes": 0.25 if address is ON_RAY else 0.05}
    result = run("out", address, tiny_sweep(methods=methods, budget=budget))
    assert result.trials["state"].tolist() == ["failed", "failed", "complete"]
    assert result.trials["error"][:2].str.split(":").str[0].tolist() == ["Stalled", "ValueError"]
    assert len(result.predictions) == len(X)


def test_without_ray_nothing_imports_it_and_a_plug_in_runs_in_the_callers_process():
    shutil.copy(ROOT / "tests/faulty_method.py", "faulty.py")
    np.save("x.npy", X)
    methods = {"faulty:Faulty": {"settings": {"fault": "print_process", "epochs": 1}}}
    Path("sweep.yaml").write_text(to_yaml(tiny_sweep("x.npy", methods=methods)))
    arguments = ["-X", "importtime", "-m", "consweep", "run", "sweep.yaml", "--address", "none"]
    with subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        out, log = process.communicate()
    assert process.returncode == 0
    assert f"process {process.pid}" in out
    assert "ray" not in {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_without_ray_the_callers_threads_and_random_state_are_kept():
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    torch.set_num_threads(1)
    try:
        run("out", "none", trials=2)
        assert torch.get_num_threads() == 1
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(("address", "message"), [("none", "must be 1"), (ON_RAY, "batch of 3")])
def test_workers_that_cannot_train_are_refused_before_anything_is_written(address, message):
    with pytest.raises(consweep.InputError, match=message):
        run("out", address, workers=2, overrides={"batch_size": 3})
    assert not Path("out").exists()


@pytest.mark.parametrize(("job", "uses_all"), [({}, True), ({"OMP_NUM_THREADS": "1"}, False)])
def test_a_ray_jobs_driver_uses_every_core_unless_the_job_says(monkeypatch, job, uses_all):
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", json.dumps({"env_vars": job}))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    with open_executor(ON_RAY, load_sweep(SWEEP), ProgressCallback()):
        assert (torch.get_num_threads() == 3 == int(os.environ["OMP_NUM_THREADS"])) == uses_all


def test_several_workers_decode_what_one_process_would(monkeypatch):
    Path("photos").mkdir()
    for number, image in enumerate(noise_images(150, 8, 8, 3)):
        Image.fromarray(image).save(f"photos/{number:03}.png")
    Path("photos/070.png").write_text("damaged")
    monkeypatch.setattr(remote_features, "IMAGES_PER_WORKER", 50)
    monkeypatch.setattr(remote_features, "FILES_PER_TASK", 7)
    sweep = load_sweep(tiny_sweep("photos", settings={"encoder": "small_cnn"}))
    pool = ActorPool(Cluster({}), Allocation(1, 1, 0, 2), sweep, print)
    try:
        features = remote_features.RemoteFeatureExecutor(pool)
        spread = load_inputs(sweep, InMemory(), features=features)[0].train
        assert len(pool._actors) == 2
    finally:
        pool.release()
    alone = loaded(sweep)[0].train
    np.testing.assert_array_equal(spread.dataset.x, alone.dataset.x)
    assert spread.skipped == alone.skipped
    assert spread.skipped["id"] == ["070.png"]
