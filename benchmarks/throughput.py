"""Images a second for BYOL on CIFAR-10: consweep, its limit, and lightly with a DataLoader."""

import os
from copy import deepcopy

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader

from training.core.dataset import DataKind, Dataset
from training.data.images.layout import ImageLayout, Survey
from training.data.prepare.collecting import Pass
from training.data.selection import Selection, SelectionOptions
from training.data.source import Request
from training.networks.encoders import Architecture
from training.networks.precision import Precision

from auto_data import SHARED
from conventional_loop import PillowImages
from stepping import Step, endlessly, new_trial, rates_in_turns, stepper, steps_a_second

BATCH, HIDDEN, EMBEDDING, RATE, MOMENTUM = 256, 1024, 64, 3e-3, 0.99
STEPS = 24

CPU = torch.device("cpu")


def cifar10() -> np.ndarray:
    options, file = SelectionOptions(), SHARED / "cifar10" / "train.parquet"
    source = Selection.open([str(file)], options, Request(options)).training
    return Pass(ImageLayout.fit(Survey.of(source), None), source).to_array()


def lightly_stepper(images: np.ndarray, loaders: int) -> Step:
    """With the same networks, in the same layout and the same precision."""
    os.environ["LIGHTLY_DID_VERSION_CHECK"] = "True"  # Or importing it would call home.
    from lightly.data import LightlyDataset
    from lightly.loss import NegativeCosineSimilarity
    from lightly.models.modules import BYOLPredictionHead, BYOLProjectionHead
    from lightly.models.utils import deactivate_requires_grad, update_momentum
    from lightly.transforms import BYOLTransform, BYOLView1Transform, BYOLView2Transform

    # lightly advises no blur for small images. consweep does not solarise, so neither does this.
    lighter = {"input_size": 32, "gaussian_blur": 0.0, "solarization_prob": 0.0}
    transform = BYOLTransform(BYOLView1Transform(**lighter), BYOLView2Transform(**lighter))
    dataset = LightlyDataset.from_torch_dataset(PillowImages(images), transform)
    loader = DataLoader(
        dataset, BATCH, True, num_workers=loaders, drop_last=True, persistent_workers=loaders > 0
    )
    encoder = Architecture("small_cnn").build(images.shape[1:])
    online = nn.Sequential(encoder, BYOLProjectionHead(encoder.width, HIDDEN, EMBEDDING))
    predictor, target = BYOLPredictionHead(EMBEDDING, HIDDEN, EMBEDDING), deepcopy(online)
    deactivate_requires_grad(target)
    optimiser = torch.optim.Adam([*online.parameters(), *predictor.parameters()], RATE)
    distance, batches = NegativeCosineSimilarity(), endlessly(loader)
    precision = Precision("auto", CPU, DataKind.PHOTOS)

    def step() -> None:
        views = next(batches)[0]
        update_momentum(online, target, MOMENTUM)
        pairs = zip(views, reversed(views), strict=True)
        optimiser.zero_grad()
        with precision.autocast():
            loss = sum(distance(predictor(online(one)), target(other)) for one, other in pairs)
        loss.backward()
        optimiser.step()

    return step


def _lightlys_rate(images: np.ndarray, loaders: int, threads: int) -> float:
    cores = torch.get_num_threads()
    torch.set_num_threads(threads)
    # The warm-up uses up the batches that the loader has made in advance.
    rate = steps_a_second(lightly_stepper(images, loaders), STEPS, CPU, warm_up=5)
    torch.set_num_threads(cores)
    return rate


def our_rates(images: np.ndarray) -> list[float]:
    settings = {
        "encoder": "small_cnn",
        "batch_size": BATCH,
        "hidden_dim": HIDDEN,
        "embedding_dim": EMBEDDING,
        "learning_rate": RATE,
        "target_momentum": MOMENTUM,
    }
    steppers = [
        stepper(
            new_trial("byol", settings, Dataset(images, kind=DataKind.PHOTOS), CPU),
            fixed_batch=is_fixed,
        )
        for is_fixed in (False, True)
    ]
    return rates_in_turns(steppers, STEPS // 3, 3, CPU)


def against_lightly() -> dict[str, float]:
    images, cores = cifar10(), torch.get_num_threads()
    half = max(1, cores // 2)
    splits = {(0, cores), (half, half), (cores, half), (cores, cores)}
    peer = max(_lightlys_rate(images, *split) for split in splits)
    ours, limit = our_rates(images)
    return {
        "throughput_vs_lightly": ours / peer,
        "share_of_limit": ours / limit,
        "images_a_second": BATCH * ours,
        "limit_images_a_second": BATCH * limit,
        "lightly_images_a_second": BATCH * peer,
    }
