import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torchvision.transforms.functional import adjust_saturation

from training.core.settings import TrainingSettings
from training.learning.augmentation import build_augmentation
from training.learning.augmentation.draws import Draws
from training.learning.augmentation.geometry import crop_and_flip
from training.learning.augmentation.photo import colour_jitter, gaussian_blur, rotate_hue, saturate
from training.learning.batches import ResidentBatches
from training.learning.distributed import WorkerGroup

from support import blobs
from trials import ALONE, noise_images, on_cpu

DATA = {
    "vectors": blobs(24, features=40)[0],
    "grey": noise_images(24, 1, 8, 8),
    "small photos": noise_images(24, 3, 16, 12),
    "large photos": noise_images(24, 3, 72, 80),
    "many channels": noise_images(24, 5, 16, 16),
}


def batches(x, group=ALONE, seed=0, batch_size=11, **settings):
    data = on_cpu(x)
    augment = build_augmentation(TrainingSettings(**settings), data.dataset.problem(3))
    return ResidentBatches(data, augment, views=2, batch_size=batch_size, seed=seed, group=group)


@pytest.mark.parametrize("kind", DATA)
def test_each_sample_and_view_gets_its_own_draws(kind):
    copies = np.repeat(DATA[kind][:1], 24, axis=0)
    views = torch.cat(batches(copies).batch(0).views)
    assert views.shape == (22, *copies.shape[1:])
    assert len(views.flatten(1).unique(dim=0)) == 22
    if kind != "vectors":
        assert 0 <= views.min() <= views.max() <= 1 + 1e-6


@pytest.mark.parametrize("kind", DATA)
def test_a_batch_depends_on_seed_and_step_but_not_on_the_workers(kind):
    whole = batches(DATA[kind]).batch(3).views
    halves = [batches(DATA[kind], WorkerGroup(rank, 2)).batch(3).views for rank in (0, 1)]
    assert_close([torch.cat(parts) for parts in zip(*halves, strict=True)], whole)
    assert not torch.equal(batches(DATA[kind], seed=1).batch(3).views[0], whole[0])


def test_an_epoch_shows_each_sample_once_with_a_neighbour():
    x, labels = blobs(60)
    source = batches(x, batch_size=20, feature_dropout=0.0, neighbours=5)
    views = [torch.cat([source.batch(step).views[view] for step in range(3)]) for view in (0, 1)]
    first, second = (torch.cdist(view, torch.tensor(x)).argmin(dim=1).numpy() for view in views)
    assert sorted(first) == list(range(60))
    assert (first != second).all()
    assert (labels[first] == labels[second]).all()


def test_no_jitter_changes_nothing():
    first, second = batches(DATA["grey"], strength=0.0).batch(0).views
    assert_close(first, second)


def test_a_third_of_a_turn_of_hue_makes_red_green():
    red = torch.tensor([1.0, 0, 0]).view(1, 3, 1, 1)
    assert_close(rotate_hue(red, torch.tensor([1 / 3])).flatten(), torch.tensor([0, 1.0, 0]))


@pytest.mark.parametrize("factor", [0.0, 0.6, 1.4])
def test_saturation_is_torchvisions(factor):
    images = torch.tensor(DATA["small photos"]) / 255
    found = saturate(images, torch.full((24,), factor))
    assert_close(found, adjust_saturation(images, factor), atol=1e-3, rtol=0)


def test_an_image_that_is_not_drawn_for_jitter_keeps_its_colours():
    images = torch.tensor(DATA["small photos"]) / 255
    found = colour_jitter(images, (0.4,) * 4, 0.5, Draws(0, ALONE.share_of(24)))
    assert 6 <= (found == images).flatten(1).all(dim=1).sum() <= 18


def test_a_whole_crop_is_the_image_or_its_mirror():
    images = torch.tensor(DATA["small photos"]) / 255
    found = crop_and_flip(images, 1, True, Draws(0, ALONE.share_of(24)))
    is_kept, is_mirrored = (
        (found - like).abs().amax(dim=(1, 2, 3)) < 1e-5 for like in (images, images.flip(3))
    )
    assert (is_kept ^ is_mirrored).all()
    assert 6 <= is_mirrored.sum() <= 18


def test_blur_smooths_and_keeps_the_brightness():
    images = torch.rand(8, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    blurred = gaussian_blur(images, Draws(0, ALONE.share_of(8)))
    assert blurred.std() < 0.8 * images.std()
    assert abs(blurred.mean() - images.mean()) < 1e-3
