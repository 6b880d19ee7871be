"""torch's CUDA branches, on the pretend GPU. Each scenario runs in a process of its own."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import consweep
from search_spaces.documents import to_yaml

import pretend_gpu
from pretrained_models import RESNET, is_here
from processes import Driver
from support import ROOT, blobs, tiny_sweep
from trials import ASSIGNING, UNTRAINED, tiny_settings

needs_cuda_build = pytest.mark.skipif(
    not torch.backends.cuda.is_built() or sys.platform != "linux" or torch.cuda.is_available(),
    reason="the pretend GPU needs torch's CUDA build on Linux, and no real GPU",
)
lacks_a_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")


def on_the_card(scenario):
    script, environment = Path(__file__).with_name("scenarios.py"), pretend_gpu.environment()
    done = subprocess.run(
        [sys.executable, script, scenario], env=os.environ | environment, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()[-4000:]


def run(*arguments, environment, **keys):
    np.save("x.npy", blobs()[0])
    Path("sweep.yaml").write_text(to_yaml(tiny_sweep("x.npy", budget={"trials": 1}, **keys)))
    with Driver("run", "sweep.yaml", "--out", "out", *arguments, environment=environment) as driver:
        return driver.status(), driver.output


@needs_cuda_build
@pytest.mark.skipif(not is_here(RESNET), reason="needs the weights: make test-models")
def test_a_whole_sweep_from_features_to_onnx_and_a_pickle_for_a_machine_without_a_gpu():
    on_the_card("whole_sweep")
    trials = consweep.Result("out").trials
    assert trials[["method", "state", "device"]].to_numpy().tolist() == [
        ["kmeans", "complete", "cpu"],
        *[["concurl", "complete", "gpu"]] * 2,
    ]
    found = pickle.loads(Path("model.pickle").read_bytes()).predict("photos.npy")
    assert found.tolist() == pd.read_csv("p.csv")["cluster"].tolist()
    assert Path("model.onnx").stat().st_size


@needs_cuda_build
def test_every_method_trains_and_memory_is_shared_and_comes_back():
    on_the_card("memory_and_methods")


@needs_cuda_build
def test_two_workers_train_with_a_card_each():
    reencoding = tiny_settings("act") | {"g_source": "prev_step", "reencode": True, "epochs": 2}
    methods = {"concurl": {"settings": tiny_settings("concurl")}, "act": {"settings": reencoding}}
    keys = {"methods": methods, "grid": {"method": list(methods)}}
    status, output = run("--workers", 2, environment=pretend_gpu.environment(cards=2), **keys)
    assert status == 0, output
    trials = consweep.Result("out").trials
    assert trials[["state", "device"]].to_numpy().tolist() == [["complete", "gpu"]] * 2


@needs_cuda_build
def test_the_detector_trains_scores_and_predicts():
    on_the_card("detector")
    assert consweep.Result("out").trials[["state", "device"]].iloc[0].tolist() == [
        "complete",
        "gpu",
    ]
    assert len(pd.read_csv("boxes.csv"))


@lacks_a_gpu
def test_on_one_machine_a_gpu_that_torch_cannot_use_is_passed_over():
    status, output = run(environment={"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}'})
    assert status == 0, output
    assert "Ray counts a GPU here that cannot be used; torch" in output
    assert consweep.Result("out").trials["device"].tolist() == ["cpu"]


def test_the_cuda_check_runs_on_any_machine_and_without_ray():
    script = [ROOT / "benchmarks/cuda_check.py", "--encoder", "small_cnn"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *script], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr[-2000:]
    assert done.stdout.count(": ok;") == len(ASSIGNING)
    assert done.stdout.count("images a second") == len(ASSIGNING) - len(UNTRAINED)
    assert "ray" not in {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
