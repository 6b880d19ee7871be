"""Trials without Ray."""

import numpy as np
import torch

from training.data.dataset import Dataset
from training.data.neighbours import nearest_neighbours
from training.device_data import DeviceData
from training.distributed import Team
from training.methods.concurl import ConCURLSettings
from training.trial import Recipe, Trial

from support import TINY, blobs

ALONE = Team()


def on_cpu(x, labels=None):
    return DeviceData(Dataset(x, labels, nearest_neighbours(x)), torch.device("cpu"))


def noise_images(samples, *shape):
    return np.random.default_rng(0).integers(0, 256, (samples, *shape), dtype=np.uint8)


def new_trial(data=None, *, team=ALONE, objective="modularity", milestones=(), seed=0, **settings):
    settings = {**TINY, "epochs": 4, "batch_size": 32, "learning_rate": 0.01, **settings}
    recipe = Recipe("concurl", ConCURLSettings(**settings), 3, objective, seed, milestones)
    return Trial(recipe, data or on_cpu(*blobs()), team)


def finished(trial):
    while not trial.finished:
        trial.advance()
    return trial
