"""A few steps of each paper's experiment, with its own networks, on stand-in data."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.io import savemat

from search_spaces.documents import PAPERS, preset_names
from search_spaces.loading import load_sweep
from training.data.readers import builtin
from training.learning.device_data import DeviceData
from training.trials.recipe import Recipe
from training.trials.trial import start_trial

from annotated import save_voc, scenes
from trials import ALONE, loaded, noise_images

ROWS = 4
MAX_CELLS = 3
PAPER_PRESETS = [name for name in preset_names() if name.startswith(PAPERS)]
DETECTION = "paper/score-detection"


def stand_in_download(name, split):
    classes = 100 if "cifar100" in name else 10
    labels = np.arange(600 if split in ("train", None) else 200) % classes
    return noise_images(len(labels), 3, 4, 4), labels, [f"class {n}" for n in range(classes)]


def stand_in_imagenet(classes):
    pixels = iter(noise_images(4 * len(classes) + 4, 8, 8, 3))
    for split in ("train", "val"):
        for name in (*classes, "n00000000"):
            Path("imagenet", split, name).mkdir(parents=True)
            for number in range(2):
                Image.fromarray(next(pixels)).save(f"imagenet/{split}/{name}/{number}.png")


@pytest.mark.parametrize("name", [name for name in PAPER_PRESETS if name != DETECTION])
def test_it_reads_its_data_and_takes_two_steps_in_each_stage(name, monkeypatch):
    monkeypatch.setattr(builtin, "_torchvision", stand_in_download)
    views = np.random.default_rng(0).normal(size=(2, 200, 5))
    savemat("Hdigit.mat", {"X1": views[0], "X2": views[1], "Y": np.arange(200) % 10 + 1})
    sweep = load_sweep(name)
    if classes := sweep.file.data.classes:
        stand_in_imagenet(classes)
        sweep = load_sweep(name, {"data.image_size": 8})

    cells = list(zip(sweep.conditions, loaded(sweep), strict=True))
    # A ResNet's step takes a second, so a long grid is tried at its two ends.
    for condition, data in cells if len(cells) <= MAX_CELLS else (cells[0], cells[-1]):
        (space,) = condition.spaces.values()
        settings = space.settings({})
        rows = settings.embedding_dim + 8 if space.implementation == "act" else ROWS
        settings = settings.model_copy(update={"batch_size": rows})
        recipe = Recipe(space.implementation, settings, data.clusters, data.objective.name, 0)
        trial = start_trial(recipe, DeviceData(data.train.dataset, torch.device("cpu")), ALONE)
        for stage in trial.method.stages():
            batches = trial.batches_for(stage)
            for step in range(2):
                terms = trial.step(batches.batch(step), stage, step, steps=2)
                assert terms["loss"].isfinite(), condition.grid


def test_the_detectors_take_a_step_with_each_loss():
    """ResNet-18 from scratch stands in for ResNet-101, whose weights the tests do not fetch."""
    save_voc("IDD_Detection", train=scenes(4), val=scenes(2, seed=1))
    sweep = load_sweep(DETECTION, {"data.image_size": 64, "encoder": "resnet18", "batch_size": 2})
    for data in loaded(sweep):
        (space,) = data.pool
        assert [plan["learning_rate"] for plan in space.plan] == [0.001, 0.02]
        recipe = Recipe("detector", space.settings(space.plan[0]), data.clusters, "ap50", 0)
        trial = start_trial(recipe, DeviceData(data.train.dataset, torch.device("cpu")), ALONE)
        (stage,) = trial.method.stages()
        assert trial.step(trial.batches_for(stage).batch(0), stage, 0, steps=1)["loss"].isfinite()


@pytest.mark.parametrize("name", PAPER_PRESETS)
def test_it_keeps_the_papers_head_and_read_out(name):
    for space in load_sweep(name).spaces.values():
        settings = space.settings({})
        assert not settings.picks_readout
        if space.has("projection") and settings.loss != "cross_entropy":
            assert settings.projection == "plain"
