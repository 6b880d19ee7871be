"""Data in the form that trials consume."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from training.core.disk_array import Samples

if TYPE_CHECKING:
    from torch import nn

UNLABELLED = -1
USUAL_NEIGHBOURS = 10
MIN_COSINE_WIDTH = 16

Sizes = Literal["unknown", "equal", "unequal"]


def is_wide(width: int, view_widths: tuple[int, ...]) -> bool:
    """Giving rows one length takes away a dimension, and with few of them that is much."""
    return width >= MIN_COSINE_WIDTH * max(1, len(view_widths))


@dataclass(frozen=True)
class Traits:
    """All that depends on the kind of data. The first three are what `auto` stands for."""

    encoder: str
    augmentation: str
    objective: str
    are_images: bool = True
    needs_learned_features: bool = False
    """If so, distances between samples mean little, and networks are large and slow to train."""

    has_hog: bool = False


class DataKind(StrEnum):
    """What trials are given. It is decided when the data is read, and carried with it."""

    VECTORS = "vectors"
    SMALL_GREY_IMAGES = "small grey images"
    PHOTOS = "photos"

    @classmethod
    def of(cls, sample_shape: tuple[int, ...]) -> "DataKind":
        if len(sample_shape) == 1:
            return cls.VECTORS
        channels, *sides = sample_shape
        return cls.SMALL_GREY_IMAGES if channels == 1 and max(sides) <= 64 else cls.PHOTOS

    @property
    def traits(self) -> Traits:
        return TRAITS[self]


TRAITS = {
    DataKind.VECTORS: Traits("mlp", "neighbours", "validity", are_images=False),
    DataKind.SMALL_GREY_IMAGES: Traits("small_cnn", "affine", "validity", has_hog=True),
    DataKind.PHOTOS: Traits("resnet18", "photo", "agreement", needs_learned_features=True),
}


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

    kind: DataKind = DataKind.VECTORS
    suited_rescalings: tuple[str, ...] = ()
    class_sizes: tuple[int, ...] = ()
    """Only for a method that trains on labels."""

    is_framed: bool = True
    """Whether a pretrained encoder crops images as its processor does, or stretches them."""

    @property
    def final_clusters(self) -> int:
        return self.merged_to or self.clusters

    @property
    def neighbours(self) -> int:
        """The k of the k-NN graph: 10, or half the mean cluster size if that is less."""
        return max(1, min(USUAL_NEIGHBOURS, self.samples // (2 * self.clusters)))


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

    rescalings: Mapping[str, "nn.Module"] = field(default_factory=dict)
    suited_rescalings: tuple[str, ...] = ()
    """Those under which distances can be expected to mean something."""

    sizes: Sizes = "unknown"
    """What the user knows of the clusters' sizes."""

    kind: DataKind = DataKind.VECTORS
    targets: np.ndarray | None = None
    """What a structured task trains on, in place of `labels`."""

    is_framed: bool = True
    derived: dict[Any, Any] = field(default_factory=dict, init=False)
    """A cache of the graphs and the sample on which every trial is scored."""

    def __len__(self) -> int:
        return len(self.x)

    def problem(self, clusters: int, *, labelled_only: bool = False) -> Problem:
        problem = Problem(
            len(self),
            self.sample_shape,
            clusters,
            self.view_widths,
            (*self.rescalings,),
            kind=self.kind,
            suited_rescalings=self.suited_rescalings,
            is_framed=self.is_framed,
        )
        if not labelled_only or self.targets is not None:
            return problem
        known = np.zeros(0, int) if self.labels is None else self.labels[self.labelled_rows]
        sizes = np.bincount(known, minlength=clusters)
        return replace(problem, samples=len(known), class_sizes=tuple(sizes.tolist()))

    @cached_property
    def without_labels(self) -> "Dataset":
        return self._relabelled(labels=None, class_sizes=None, validation=None, targets=None)

    def without_labels_at(self, rows: np.ndarray) -> "Dataset":
        if self.labels is None:
            return self
        labels = self.labels.copy()
        labels[rows] = UNLABELLED
        return self._relabelled(labels=labels)

    def _relabelled(self, **changes: Any) -> "Dataset":
        changed = replace(self, **changes)
        object.__setattr__(changed, "derived", self.derived)
        return changed

    @property
    def sound_rescalings(self) -> tuple[str, ...]:
        """Those that `separation` fuses."""
        fused = ("cosine", "unit", "root", "tfidf", "weighted")
        return tuple(name for name in self.suited_rescalings if name in fused)

    @property
    def labelled_rows(self) -> np.ndarray:
        if self.targets is not None:
            return np.arange(len(self))
        return np.flatnonzero([] if self.labels is None else self.labels != UNLABELLED)

    @property
    def sample_shape(self) -> tuple[int, ...]:
        return self.x.shape[1:]
