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
from training.loop.device_data import DeviceData
from training.loop.recipe import Recipe
from training.loop.trial import start_trial

from trials import ALONE, loaded, noise_images

ROWS = 4
MAX_CELLS = 3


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


@pytest.mark.parametrize("name", [name for name in preset_names() if name.startswith(PAPERS)])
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
