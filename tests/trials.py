"""Trials without Ray."""

import io
from functools import partial

import numpy as np
import torch

from orchestration.inputs.held_out import InMemory
from orchestration.inputs.loader import load_inputs
from training.core.dataset import DataKind, Dataset
from training.core.neighbours.exact import nearest_neighbours
from training.learning.device_data import DeviceData
from training.learning.distributed import WorkerGroup
from training.learning.methods.classical import FitMethod
from training.registry import METHODS, task_of
from training.selection.objectives import OBJECTIVES, Outcome
from training.trials.recipe import Recipe
from training.trials.trial import Trial, start_trial

from support import TINY, blobs

ALONE = WorkerGroup()

# tests/detection has what the detector must do, as it needs other data.
ASSIGNING = {name: kind for name, kind in METHODS.items() if task_of(kind).has_assignments}
UNTRAINED = [name for name, kind in METHODS.items() if issubclass(kind, FitMethod)]
_JOINT = {"encoder_width": 16, "hidden_dim": 16, "embedding_dim": 4, "probe_epochs": 5}
TINY_SETTINGS = {
    **dict.fromkeys(METHODS, _JOINT),
    "concurl": TINY,
    "protocol": {
        "encoder_width": 16,
        "latent_dim": 8,
        "embedding_dim": 8,
        "restarts": 3,
        "rebalance": True,
    },
    "score": {"encoder_width": 16, "embedding_dim": 8, "optimiser": "adam"},
    **{name: {} for name in UNTRAINED},
}

# Every method, and each of its forms that has other state or other stages.
FORMS = {
    **{name: (name, {}) for name in ASSIGNING},
    "act-prev_step": ("act", {"variant": "paper"}),
    "act-reencode": ("act", {"g_source": "prev_step", "reencode": True}),
    "protocol-learned": ("protocol", {"learn_positive_weight": True}),
    "concurl-partial": ("concurl", {"transport": "partial"}),
    "protocol-aligned": ("protocol", {"rebalance": False}),
    "score-joint": ("score", {"joint": True, "logit_adjustment": 1.0}),
    "score-one_stage": ("score", {"loss": "focal"}),
}


def on_cpu(x, labels=None, view_widths=()):
    dataset = Dataset(x, labels, nearest_neighbours(x), view_widths, kind=DataKind.of(x.shape[1:]))
    return DeviceData(dataset, torch.device("cpu"))


def hidden_clusters(seed=0, noise=1):
    """Noise hides the clusters from an untrained encoder. The neighbours show them."""
    random, labels = np.random.default_rng(seed), np.arange(192) % 3
    signal = (np.tile(np.eye(3)[labels], 2) + random.normal(0, 0.05, (192, 6))).astype(np.float32)
    x = np.hstack([signal, random.normal(0, noise, (192, 6))]).astype(np.float32)
    dataset = Dataset(x, labels, nearest_neighbours(signal), kind=DataKind.VECTORS)
    return DeviceData(dataset, torch.device("cpu"))


def noise_images(samples, *shape):
    return np.random.default_rng(0).integers(0, 256, (samples, *shape), dtype=np.uint8)


def tiny_settings(method, **changes):
    usual = {"epochs": 4, "batch_size": 32, "learning_rate": 0.01}
    return {**TINY_SETTINGS[method], **usual, **changes}


def new_trial(
    data=None,
    method="concurl",
    *,
    group=ALONE,
    objective="modularity",
    milestones=(),
    overlaps=None,
    seed=0,
    **settings,
):
    given, extra = tiny_settings(method, **settings), "ignore" if method in UNTRAINED else None
    checked = METHODS[method].Settings.model_validate(given, extra=extra)
    recipe = Recipe(method, checked, 3, objective, seed, milestones)
    start = start_trial if overlaps is None else partial(Trial, overlaps=overlaps)
    return start(recipe, data or on_cpu(*blobs()), group)


def trial_of(form, data=None, **settings):
    method, own = FORMS[form]
    return new_trial(data, method, **own, **settings)


def finished(trial):
    while not trial.finished:
        trial.advance()
    return trial


def saved_state(trial):
    file = io.BytesIO()
    torch.save(trial.state_dict(), file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


def loaded(sweep, *given):
    """Each condition's prepared data."""
    return load_inputs(sweep, InMemory(*given))


def scored(objective, assignments, dataset=None, clusters=3, views=None):
    return OBJECTIVES[objective].score(Outcome(assignments, dataset, clusters, {}, views))
