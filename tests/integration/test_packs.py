"""Sweeps whose trials share passes."""

import shutil
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from pandas.testing import assert_frame_equal

from orchestration.execution import fuser
from orchestration.search.scheduler import Scheduler
from search_spaces.documents import to_yaml

from support import ROOT, TIMINGS, blobs, command, run_here, tiny_sweep

X, LABELS = blobs()
SEARCH = {
    "transform": {"choice": ["projection", "diagonal"]},
    "num_transforms": {"int": [2, 6]},
    "w_consensus": {"log": [0.25, 4]},
}


def sweep(fuse=4, trials=8, **keys):
    usual = {
        "search": SEARCH,
        "pruning": {"grace": 0.25, "keep": 0.5},
        "budget": {"trials": trials},
        "portfolio": False,  # Its members differ in what a pack must share.
    }
    return tiny_sweep("x.npy", resources={"concurrent": 1, "fuse": fuse}, **usual | keys)


def output_of(document):
    np.save("x.npy", X)
    Path("sweep.yaml").write_text(to_yaml(document))
    done = command("run", "sweep.yaml", "--address", "none", "--out", "out")
    assert done.status == 0, done.err
    return " ".join((done.out + done.err).split())


@pytest.fixture
def passes(monkeypatch):
    """The size of each fused stretch."""
    sizes, train_together = [], fuser.train_together

    def noting(trials, *rest):
        train_together(trials, *rest)
        sizes.append(len(trials))

    monkeypatch.setattr(fuser, "train_together", noting)
    return sizes


def test_each_is_its_own_trial_and_ray_gives_the_same_tables(passes):
    began = time.monotonic()
    result = run_here(sweep(repeats=2), data=X, labels=LABELS, out="here")
    seconds, trials = time.monotonic() - began, result.trials
    searched = trials.query("role == 'search'")
    assert passes[0] == 4
    assert set(passes) > {4}
    assert set(searched["state"]) == {"complete", "pruned"}
    assert trials["seed"].nunique() == 10
    assert searched["param_w_consensus"].nunique() == 8
    assert (searched.groupby(searched["trial"] // 4)["param_transform"].nunique() == 1).all()
    assert result.epochs.groupby("trial").size().tolist() == trials["epochs"].tolist()
    assert 0 < trials["seconds"].sum() < seconds
    assert result.summary.query("answer == 'consensus'")["acc"].item() > 0.95

    on_ray = run_here(sweep(repeats=2), data=X, labels=LABELS, out="ray", address=None).trials
    assert_frame_equal(on_ray.drop(columns=TIMINGS), trials.drop(columns=TIMINGS), rtol=1e-2)


def test_a_pack_goes_on_from_its_checkpoints_fused_or_alone(monkeypatch, passes):
    def document(fuse):
        return sweep(fuse, 3, pruning=False, settings={"checkpoint_seconds": 0, "optimiser": "sgd"})

    expected, receive = run_here(document(3), data=X, out="whole").epochs, Scheduler.receive

    def interrupt(scheduler, spec, update):
        if len(update.history) == 6:
            raise KeyboardInterrupt
        return receive(scheduler, spec, update)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Scheduler, "receive", interrupt)
        run_here(document(3), data=X, out="cut")
    passes.clear()
    resumed = run_here(document(2), data=X, out="cut").epochs
    assert passes == [2, 2]
    assert resumed["loss"].tolist() == pytest.approx(expected["loss"].tolist(), rel=1e-2)


def test_one_that_diverges_fails_alone(passes):
    search = {"learning_rate": {"choice": [0.01, 0.02, 1e30]}}
    document = sweep(3, 3, search=search, settings={"optimiser": "sgd"})
    trials = run_here(document, data=X).trials.sort_values("param_learning_rate")
    assert trials["state"].tolist() == ["complete", "complete", "failed"]
    assert trials["error"].iloc[-1].startswith("Diverged")
    assert (passes[0], passes[-1]) == (3, 2)


def test_a_pack_that_is_too_large_for_the_memory_is_halved(monkeypatch, passes):
    train_together = fuser.train_together

    def with_little_memory(trials, *rest):
        train_together(trials, *rest)
        if len(trials) > 2:
            raise torch.OutOfMemoryError

    monkeypatch.setattr(fuser, "train_together", with_little_memory)
    trials = run_here(sweep(4, 4, pruning=False), data=X).trials
    assert trials["epochs"].tolist() == [8] * 4
    assert passes == [4, *[2] * 8]


def test_what_cannot_be_fused_runs_alone_and_says_so():
    shutil.copy(ROOT / "tests/faulty_method.py", "faulty.py")
    settings = {"fault": "read_the_loss", "epochs": 2}
    entry = {"method": "faulty:Faulty", "settings": settings}
    entry["search"] = {"learning_rate": {"log": [1e-3, 1e-2]}}
    output = output_of(sweep(2, 4, methods={"mine": entry}, objective="modularity", pruning=False))
    assert output.count("Trials of mine run alone: a fused step raised RuntimeError") == 1
    assert "faulty.py, line" in output
    assert output.count(" complete") >= 4


def test_no_trial_is_repeated_to_fill_a_pack(passes):
    trials = run_here(sweep(4, 3, search={"hidden_dim": {"choice": [8, 16, 32]}}), data=X).trials
    assert sorted(trials["param_hidden_dim"]) == [8, 16, 32]
    assert not passes


def test_a_cpu_is_not_fused_unasked(passes):
    assert "share one pass" not in output_of(sweep("auto", settings={"epochs": 2}))
    assert not passes


@pytest.mark.parametrize("value", ["0", "true", "all", "1000"])
def test_a_wrong_size_is_refused(value):
    refused = command("check", "digits", "--set", f"resources.fuse={value}")
    assert refused.status == 2
    assert "`auto`, or 1 to 64" in " ".join(refused.err.split())
