"""Random views of whole batches, computed on the device with separate draws per sample."""

from collections.abc import Callable
from functools import partial

from torch import Tensor

from training.core.dataset import Problem
from training.core.settings import TrainingSettings
from training.learning.augmentation.draws import Draws
from training.learning.augmentation.geometry import affine_jitter
from training.learning.augmentation.photo import PhotoRecipe
from training.learning.device_data import DeviceData

Augmentation = Callable[[DeviceData, Tensor, int, Draws], Tensor]
"""Takes the data, the rows of a batch, the number of the view and the draws; returns the view."""


def build_augmentation(settings: TrainingSettings, problem: Problem) -> Augmentation:
    name = settings.augmentation_for(problem)
    if name == "photo":
        recipe = PhotoRecipe.of(settings, max(problem.sample_shape[1:]))
        steps = settings.photo_steps.split("+")
        return lambda data, rows, view, draws: recipe.view(data.samples(rows), view, steps, draws)
    if name == "affine":
        return lambda data, rows, _, draws: affine_jitter(
            data.samples(rows), settings.strength, draws
        )
    if name == "none":
        return lambda data, rows, _, __: data.samples(rows)
    reach = (settings.neighbours or problem.neighbours) if name == "neighbours" else 0
    kept_share = (1 - settings.feature_dropout) ** settings.strength
    return partial(_thinned_view, reach, 1 - kept_share)


def _thinned_view(
    reach: int, dropout: float, data: DeviceData, rows: Tensor, view: int, draws: Draws
) -> Tensor:
    """All views lose features. With a `reach`, each after the first is of a near neighbour."""
    if view and reach:
        candidates = data.neighbours[:, :reach]
        rows = candidates[rows, draws.integer(candidates.shape[1])]
    samples = data.samples(rows)
    kept = draws.uniform(0, 1, *samples.shape[1:]) >= dropout
    return samples * kept / (1 - dropout)
