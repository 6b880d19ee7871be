"""Sweeps that are submitted to a head with no workers."""

import re
from pathlib import Path

import numpy as np
import pytest

import consweep

from buckets import check_is_whole, epochs_done, write_sweep
from clusters import DASHBOARD, autoscaling_cluster, nodes_running, preempt, worker_nodes
from pretrained_models import RESNET, is_here
from processes import Driver, wait_for
from support import ROOT, SLOW_EPOCHS, command
from trials import noise_images


@pytest.fixture(scope="module")
def cluster(storage):
    with autoscaling_cluster():
        yield


@pytest.fixture(autouse=True)
def _from_no_workers(cluster):
    wait_for(lambda: not worker_nodes(), "idle nodes to go")


def submit(out, *arguments, source="sweep.yaml"):
    return Driver("submit", source, "--address", DASHBOARD, "--out", out, *arguments)


@pytest.mark.parametrize(("workers", "title"), [(1, "TrialActor"), (2, "RayTrainWorker")])
def test_nodes_come_for_all_trials_at_once_and_go_as_the_work_runs_out(workers, title):
    out, counts = f"s3://sweeps/scaling-{workers}", []
    resources = {"concurrent": 2, "workers": workers, "gpus": 0}
    write_sweep(is_slow=True, resources=resources)
    with submit(out) as driver:
        driver.succeed(meanwhile=lambda: counts.append(len(nodes_running(title))))
    assert f"Waiting for nodes: {2 * workers} more worker(s) with 1 CPU(s) each" in driver.output
    assert max(counts) == 2 * workers
    check_is_whole(out, trials=3)
    wait_for(lambda: not worker_nodes(), "idle nodes to go")


@pytest.mark.parametrize(
    ("workers", "title", "losses", "epochs"),
    [(1, "TrialActor", 3, 2 * SLOW_EPOCHS), (2, "RayTrainWorker", 1, SLOW_EPOCHS)],
)
def test_a_lost_node_costs_no_row_and_is_no_failure(workers, title, losses, epochs):
    """Three deaths of its own would fail a trial."""
    out = f"s3://sweeps/preempted-{workers}"
    resources = {"workers": workers, "gpus": 0}
    write_sweep(
        is_slow=True, settings={"epochs": epochs}, resources=resources, budget={"trials": 1}
    )
    counts = [0]

    def note_epochs():
        counts.append(epochs_done(out, 0))
        return counts[-1]

    with submit(out) as driver:
        for _ in range(losses):
            further = note_epochs() + 20
            driver.until(lambda: note_epochs() >= further, "it was under way")  # noqa: B023
            preempt(nodes_running(title)[-1])
            assert note_epochs() < epochs
        driver.succeed(meanwhile=note_epochs)
    assert counts == sorted(counts)
    assert f"Lost workers: {losses} so far" in driver.output
    assert "raylet" not in driver.output
    check_is_whole(out, trials=1, epochs=epochs)


def test_a_plain_submit_asks_for_a_gpu_and_stops_early_where_torch_cannot_use_it():
    out = "s3://sweeps/plain"
    write_sweep(resources={})
    with submit(out) as driver:
        assert driver.status() == 1
    assert "Trials run 1 at a time, on 1 GPU" in driver.output
    assert re.search("Ray counts a GPU on .* that cannot be used; torch", driver.output)
    assert consweep.Result(out).trials.empty


def test_a_submitted_sweep_can_be_stopped():
    out = "s3://sweeps/stopped"
    write_sweep(is_slow=True, resources={"gpus": 0, "concurrent": 1})
    with submit(out) as driver:
        driver.until(lambda: "Trials run" in driver.output, "the search began")
        assert "Stopped." in command("stop", out, "--address", DASHBOARD).out
        assert driver.status() == 1
    assert "Interrupted" in driver.output
    assert "sweep: interrupted" in command("show", out).out


def test_an_ablation_is_submitted_and_its_seeds_share_a_pass():
    first, out = "s3://sweeps/first", "s3://sweeps/ablation"
    write_sweep(resources={"gpus": 0, "concurrent": 1, "fuse": 2}, budget={"trials": 1})
    assert command("run", "sweep.yaml", "--address", "none", "--out", first).status == 0
    options = ("--seeds", 2, "--address", DASHBOARD, "--out", out)
    with Driver("ablate", first, "temperature=0.5", *options) as driver:
        driver.succeed()
    assert "Up to 2 trials of concurl share one pass" in driver.output
    assert consweep.Result(out).trials["state"].tolist() == ["complete"] * 4
    assert len(consweep.Result(out).differences)


def test_what_no_node_type_can_meet_is_refused_without_starting_a_node():
    write_sweep()
    with submit("s3://sweeps/never", "--workers", 2) as driver:
        assert driver.status() == 2
    assert "the cluster can grow to 5 CPU(s) and 1 GPU(s)" in driver.output
    assert not worker_nodes()


@pytest.mark.skipif(not is_here(RESNET), reason="needs the weights: make test-models")
def test_features_and_the_model_are_made_on_a_worker_with_the_users_code():
    out, helped = "s3://sweeps/helped", set()
    np.save("photos.npy", noise_images(24, 3, 32, 32))
    Path("my_method.py").write_text((ROOT / "examples/plugin/my_method.py").read_text())
    methods = {"my_method:VICReg": {"settings": {"encoder": RESNET, "epochs": 2}}}
    write_sweep(data="photos.npy", methods=methods, resources={"gpus": 0}, budget={"trials": 1})

    def note_helper():
        if nodes_running("_Worker.call"):
            helped.add("model" if "Trial 0 complete" in driver.output else "features")

    with submit(out) as driver:
        driver.succeed(meanwhile=note_helper)
    assert helped == {"features", "model"}
    assert consweep.load(out).predict(noise_images(5, 3, 32, 32)).shape == (5,)


def test_streamed_images_are_in_the_bucket_only_while_the_sweep_runs(storage):
    shades = 100 * (np.arange(40, dtype=np.uint8) % 3)
    np.save("photos.npy", noise_images(40, 3, 8, 8) // 8 + shades[:, None, None, None])
    settings, shards = {"encoder": "small_cnn", "augmentation": "affine", "epochs": 40}, set()
    resources = {"gpus": 0, "stream": True}
    write_sweep(data="photos.npy", settings=settings, resources=resources, budget={"trials": 1})
    with submit("s3://sweeps/large") as driver:
        driver.succeed(meanwhile=lambda: shards.update(storage.keys("large/streamed")))
    assert len(shards) == 1
    assert not storage.keys("large/streamed")
    assert len(consweep.Result("s3://sweeps/large").predictions) == 40
