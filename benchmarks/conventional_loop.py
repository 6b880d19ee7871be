"""Training as it is usually written: torchvision's transforms on each image, in a DataLoader."""

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader
from torchvision import transforms

from training.learning.batches import Batch
from training.learning.distributed import WorkerGroup
from training.learning.methods.base import Method, Moment, Stage
from training.networks.encoders import CentrePixels, Encoder

from stepping import Step, endlessly


class PillowImages(torch.utils.data.Dataset):
    """Decoded and in memory, as torchvision's CIFAR-10 has them."""

    def __init__(self, images: np.ndarray, transform=None) -> None:
        self._images = np.ascontiguousarray(images.transpose(0, 2, 3, 1))
        self.transform = transform

    def __len__(self) -> int:
        return len(self._images)

    def __getitem__(self, row: int) -> tuple[object, int]:
        return self.transform(Image.fromarray(self._images[row])), row


class Views:
    def __init__(self, count: int, side: int) -> None:
        self._count = count
        self._one = transforms.Compose(
            [
                transforms.RandomResizedCrop(side, scale=(0.2, 1)),
                transforms.RandomHorizontalFlip(),
                transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.4, 0.1)], p=0.8),
                transforms.RandomGrayscale(p=0.2),
                transforms.ToTensor(),
                transforms.Normalize(0.5, 0.25),
            ]
        )

    def __call__(self, image: Image.Image) -> list[torch.Tensor]:
        return [self._one(image) for _ in range(self._count)]


def conventional_stepper(
    method: Method, stage: Stage, images: np.ndarray, loaders: int, *, mixed: bool
) -> Step:
    """The same networks and losses, in torch's default layout and with its default optimiser."""
    for encoder in (layer for layer in method.modules() if isinstance(layer, Encoder)):
        if isinstance(encoder[0], CentrePixels):
            encoder[0] = nn.Identity()
    method.to(memory_format=torch.contiguous_format)
    device, size = next(method.parameters()).device, method.settings.batch_size
    loader = DataLoader(
        PillowImages(images, Views(stage.views, images.shape[-1])),
        size,
        shuffle=True,
        drop_last=True,
        num_workers=loaders,
        persistent_workers=loaders > 0,
        pin_memory=device.type == "cuda",
    )
    batches, share = endlessly(loader), WorkerGroup(device=device).share_of(size)
    optimiser = torch.optim.Adam(p for p in method.parameters() if p.requires_grad)
    moment = Moment(stage.name, 0.5)

    def step() -> None:
        views, rows = next(batches)
        labels = (rows % method.problem.clusters).to(device, non_blocking=True)
        batch = Batch([view.to(device, non_blocking=True) for view in views], share, labels)
        optimiser.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
            loss = method(batch, moment)["loss"]
        loss.backward()
        optimiser.step()
        with torch.no_grad():
            method.after_step(batch, moment)

    return step
