"""Data in the form that trials consume."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from training.data.disk_array import Samples

if TYPE_CHECKING:
    from training.partitions import Graph
    from training.rescaling import Rescale

UNLABELLED = -1
USUAL_NEIGHBOURS = 10


class DataKind(StrEnum):
    """What the samples are, which decides the default encoder, augmentation and objective."""

    VECTORS = "vectors"
    SMALL_GREY_IMAGES = "small grey images"
    PHOTOS = "photos"

    @classmethod
    def of(cls, sample_shape: tuple[int, ...]) -> "DataKind":
        if len(sample_shape) == 1:
            return cls.VECTORS
        channels, *sides = sample_shape
        return cls.SMALL_GREY_IMAGES if channels == 1 and max(sides) <= 64 else cls.PHOTOS


@dataclass(frozen=True)
class Problem:
    """All that a method may know about the data. Labels are left out on purpose."""

    samples: int
    sample_shape: tuple[int, ...]
    clusters: int
    """For a classifier, the number of classes."""

    view_widths: tuple[int, ...] = ()
    """How many consecutive features belong to each view, if the data has several."""

    rescalings: tuple[str, ...] = ()
    """The values of `preprocessing` that the data can take, besides `standard`."""

    merged_to: int | None = None
    """The number of clusters in the answer, if the method is to find more."""

    @property
    def final_clusters(self) -> int:
        return self.merged_to or self.clusters

    @property
    def neighbours(self) -> int:
        """How many samples count as near. In small clusters, more would reach into the next."""
        return max(1, min(USUAL_NEIGHBOURS, self.samples // (2 * self.clusters)))

    @property
    def kind(self) -> DataKind:
        return DataKind.of(self.sample_shape)


@dataclass(frozen=True)
class Dataset:
    """Prepared samples, shared read-only by all trials."""

    x: Samples
    """Scaled vectors (n, d), or images (n, channels, height, width) as uint8 or in [0, 1]."""

    labels: np.ndarray | None = None
    """Class numbers from 0, or UNLABELLED. Only a classifier's batches hold them."""

    neighbours: np.ndarray | None = None
    """Each sample's nearest other samples, nearest first."""

    view_widths: tuple[int, ...] = ()
    class_sizes: np.ndarray | None = None
    """Each class's number of training samples, also where these are held-out samples."""

    validation: "Dataset | None" = None
    """Held out for an objective that uses labels."""

    rescalings: Mapping[str, "Rescale"] = field(default_factory=dict)
    sound_rescalings: tuple[str, ...] = ()
    """Those that have a say in the graph which all trials are ranked on."""

    def __len__(self) -> int:
        return len(self.x)

    def problem(self, clusters: int, *, labelled_only: bool = False) -> Problem:
        samples = len(self.labelled_rows if labelled_only else self)
        return Problem(
            samples, self.sample_shape, clusters, self.view_widths, tuple(self.rescalings)
        )

    @cached_property
    def graphs(self) -> dict[int, "Graph"]:
        """What has been derived from `neighbours`, by reach. A warm worker derives it once."""
        return {}

    @property
    def labelled_rows(self) -> np.ndarray:
        return np.flatnonzero([] if self.labels is None else self.labels != UNLABELLED)

    @property
    def sample_shape(self) -> tuple[int, ...]:
        return self.x.shape[1:]

    @property
    def kind(self) -> DataKind:
        return DataKind.of(self.sample_shape)
