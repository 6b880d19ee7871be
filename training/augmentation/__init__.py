"""Random views of whole batches, computed on the device with separate draws per sample."""

from collections.abc import Callable
from functools import partial

from torch import Tensor

from training.augmentation.draws import Draws
from training.augmentation.geometry import affine_jitter
from training.augmentation.photo import photo_view
from training.data.dataset import Problem
from training.device_data import DeviceData
from training.settings import TrainingSettings

Augmentation = Callable[[DeviceData, Tensor, int, Draws], Tensor]
"""Takes the data, the rows of a batch, the number of the view and the draws; returns the view."""


def build_augmentation(settings: TrainingSettings, problem: Problem) -> Augmentation:
    name = settings.augmentation_for(problem.kind)
    if name == "photo":
        return lambda data, rows, view, draws: photo_view(data.samples(rows), view, draws)
    if name == "affine":
        return lambda data, rows, _, draws: affine_jitter(
            data.samples(rows), settings.jitter, draws
        )
    reach = settings.neighbours or problem.neighbours
    return partial(_neighbour_view, reach, settings.feature_dropout)


def _neighbour_view(
    reach: int, dropout: float, data: DeviceData, rows: Tensor, view: int, draws: Draws
) -> Tensor:
    """The first view is the sample and each later one a near neighbour; all lose features."""
    if view > 0:
        candidates = data.neighbours[:, :reach]
        rows = candidates[rows, draws.integer(candidates.shape[1])]
    samples = data.samples(rows)
    kept = draws.uniform(0, 1, *samples.shape[1:]) >= dropout
    return samples * kept / (1 - dropout)
