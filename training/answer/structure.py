"""What a task adds if its targets and answers are more than one group for each sample.

Such a task reads, scores and saves in its own way. The loop, the search and the store are shared.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np
import pyarrow as pa

from training.core.dataset import Dataset
from training.data.images.layout import ImageLayout, Survey
from training.data.source import Source

if TYPE_CHECKING:
    from training.answer.answers import Answers
    from training.learning.methods.base import Outputs

Columns = dict[str, Any]


@dataclass(frozen=True)
class Place:
    """Where a split lies, as the sweep file gives it."""

    paths: list[str]
    labels: str | None


@dataclass(frozen=True)
class DataRequest:
    train: Place
    validation: Place | None
    validation_share: float
    is_share_given: bool
    """If not, a validation split that comes with the training data is preferred."""

    test: Place | None
    image_size: int | None
    classes: tuple[str, ...]


@dataclass(frozen=True)
class AnnotatedSplit:
    source: Source
    targets: np.ndarray
    """One entry for each image, all of one shape. A batch has them as its `labels`."""

    sizes: np.ndarray
    """Each image's width and height, as it was given."""

    skipped: list[tuple[int, str]]
    """For each annotation that was left out: its image's row, and why."""


@dataclass(frozen=True)
class AnnotatedData:
    splits: dict[str, AnnotatedSplit]
    """`train`, `validation` and perhaps `test`."""

    survey: Survey
    layout: ImageLayout
    classes: tuple[str, ...]
    trained_classes: int
    """So many of the first classes occur in the training split."""

    class_sizes: np.ndarray
    facts: list[tuple[str, str]]
    treatments: list[tuple[str, str]]


@dataclass(frozen=True)
class FinishedSplit:
    dataset: Dataset
    sizes: np.ndarray
    layout: ImageLayout
    classes: tuple[str, ...]


@dataclass(frozen=True)
class SplitAnswer:
    """Columns of the tables of these names. In each, `row` is a position in the split."""

    predictions: list[Columns]
    samples: Columns


class StructuredModel(Protocol):
    """What `consweep.load` and `predict` need of the saved model."""

    schema: ClassVar[pa.Schema]

    @property
    def classes(self) -> tuple[str, ...]: ...
    def to_bytes(self) -> bytes: ...
    def open(self, data: Any, options: dict[str, Any]) -> Source: ...
    def answers(self, source: Source) -> Iterator["Answers"]: ...


class Structure(ABC):
    """How a task reads annotated images, and scores and saves a network that is trained on them."""

    @abstractmethod
    def read(self, request: DataRequest) -> AnnotatedData:
        """Read the annotations. No image is decoded yet, but for the survey."""

    @abstractmethod
    def class_scores(self, outputs: "Outputs", dataset: Dataset) -> dict[str, np.ndarray]:
        """Each of `own_scores` for each class, from the method's `embed`. NaN where it has none."""

    @abstractmethod
    def answer(self, outputs: "Outputs", split: FinishedSplit) -> SplitAnswer: ...

    @abstractmethod
    def model(self, method: Any, layout: Any, classes: tuple[str, ...]) -> StructuredModel: ...

    def mean_scores(self, by_class: dict[str, np.ndarray], objective: str) -> dict[str, Any]:
        """A trial's columns. Every class counts equally."""
        means = {name: float(np.nanmean(values)) for name, values in by_class.items()}
        return {**means, "objective": means[objective], "collapsed": False}
