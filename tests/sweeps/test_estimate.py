"""What an estimate counts. How near it comes to a real run is for benchmarks/estimates.py."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import consweep
from orchestration.estimating import estimate as estimating
from orchestration.estimating import timing
from search_spaces.documents import to_yaml

from support import ROOT, blobs, command, tiny_sweep


@pytest.fixture
def _each_piece_takes_a_second(monkeypatch):
    monkeypatch.setattr(timing, "_seconds", lambda work, _: [work(), 1.0][1])
    monkeypatch.setattr(estimating, "NODE_SECONDS", 0)


def on_the_cluster(prices=None, **keys):
    sweep = tiny_sweep(**{"pruning": False, "budget": {"trials": 12}, **keys})
    cluster = ROOT / "cluster.yaml"
    return consweep.estimate(sweep, data=blobs()[0], cluster=cluster, prices=prices, progress=False)


@pytest.mark.usefixtures("_each_piece_takes_a_second")
def test_it_counts_every_step_evaluation_trial_and_condition():
    a_trial = 8 * 3 + 4  # Epochs, steps in each, and evaluations.
    assert 3600 * on_the_cluster().gpu_hours == pytest.approx(12 * a_trial)
    more = on_the_cluster(repeats=3, grid={"seed": list(range(6))})
    assert 3600 * more.gpu_hours == pytest.approx(6 * 15 * a_trial)
    assert 0.25 < 3600 * on_the_cluster(pruning=True).gpu_hours / (12 * a_trial) < 0.8
    capped = on_the_cluster(budget={"trials": 12, "gpu_hours": 0.01})
    assert capped.gpu_hours == pytest.approx(0.01)
    assert any("budget ends the search" in text for text in capped.assumptions)


@pytest.mark.usefixtures("_each_piece_takes_a_second")
def test_the_price_is_that_of_the_head_and_of_the_dearest_gpu():
    found = on_the_cluster({"m6i.xlarge": 1, "g6.xlarge": 2, "g6.12xlarge": 12})
    assert found.dollars == pytest.approx(found.seconds / 3600 + 3 * found.gpu_hours)


def test_the_command_says_what_it_assumed_and_writes_nothing():
    np.save("x.npy", blobs()[0])
    outcome = command("check", "auto", "--data", "x.npy", "--clusters", 3, "--estimate")
    assert outcome.status == 0
    assert all(topic in outcome.out for topic in ("Time", "Memory", "GPU-hours", "Assumed"))
    assert "Price" not in outcome.out
    assert [file.name for file in Path().iterdir()] == ["x.npy"]


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["other.yaml", "--estimate"], "--estimate --cluster other.yaml"),
        (["sweep.yaml", "--cluster", "other.yaml"], "--price g5.xlarge="),
        (["sweep.yaml", "--cluster", "other.yaml", "--price", "g5.xlarge"], "dollars an hour"),
        (["sweep.yaml", "--price", "g5.xlarge=1"], "Add --cluster"),
    ],
)
def test_a_wrong_turn_is_told_the_way(arguments, remedy):
    Path("sweep.yaml").write_text(to_yaml(tiny_sweep("sklearn:iris")))
    shipped = (ROOT / "cluster.yaml").read_text()
    Path("other.yaml").write_text(shipped.replace("g6.xlarge", "g5.xlarge"))
    outcome = command("check", *arguments)
    assert (outcome.status, remedy in outcome.err) == (2, True)


def test_a_draw_that_fails_is_named_and_the_others_are_timed():
    shutil.copytree(ROOT / "examples/study", ".", dirs_exist_ok=True)
    outcome = command("check", "sweep.yaml", "--estimate")
    assert outcome.status == 0
    assert "A trial of contrast failed" in outcome.err
