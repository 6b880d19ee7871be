"""The spaces in which `validity` measures distances: the data's scalings, or each view alone."""

from copy import deepcopy
from itertools import accumulate

from torch import Tensor, nn

from training.core.dataset import MIN_COSINE_WIDTH, Dataset

FOR_ONE_VIEW = ("tfidf", "unit", "cosine", "robust")
"""The first of these that suits the data."""


class _View(nn.Module):
    def __init__(self, start: int, width: int) -> None:
        super().__init__()
        self._columns = slice(start, start + width)

    def forward(self, x: Tensor) -> Tensor:
        return x[:, self._columns]


def spaces_of(dataset: Dataset) -> list[nn.Module]:
    """Joined, views follow whichever has the nearest neighbours, and its mistakes look right."""
    suited, widths = dataset.suited_rescalings, dataset.view_widths
    views = [
        _View(start, width)
        for start, width in zip(accumulate(widths, initial=0), widths, strict=False)
        if width >= MIN_COSINE_WIDTH
    ]
    layers = {name: deepcopy(dataset.rescalings[name]) for name in suited}
    if len(views) < 2 or not layers:
        return list(layers.values()) or [nn.Identity()]
    own = next(layers[name] for name in FOR_ONE_VIEW if name in layers)
    return [layers["weighted"], *(nn.Sequential(own, view) for view in views)]
