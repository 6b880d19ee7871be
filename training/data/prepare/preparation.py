"""Reads a sweep's data once, into the form that all of its trials share."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from rich import filesize

from training.core.dataset import Dataset
from training.core.disk_array import DiskArray, Samples
from training.core.errors import InputError
from training.data.description import (
    Description,
    describe_embedded,
    describe_images,
    describe_vectors,
)
from training.data.embedding.factory import Embedders
from training.data.embedding.views import EmbeddedView, fit_embedders, remarks_on, with_embeddings
from training.data.images.layout import ImageLayout, Survey
from training.data.limits import check_memory
from training.data.options import ReadOptions
from training.data.prepare.classes import class_names, class_numbers, class_sizes
from training.data.prepare.collecting import Layout, Pass, stacked
from training.data.prepare.feature_executor import FeatureExecutor
from training.data.prepare.frozen_features import frozen_features
from training.data.prepare.preprocessing import Preprocessing, Standardise
from training.data.prepare.scaling import Scaling
from training.data.selection import Selection
from training.data.source import Chunk, SkippedRow, Source
from training.data.tables.vectors import VectorLayout
from training.networks.inference import forward_in_batches
from training.networks.pretrained import Backbone
from training.networks.sentence_encoder import SentenceEncoder

OnProgress = Callable[[str, int, int], None]
"""Takes what is being done, how many samples are done, and how many there are."""


@dataclass(frozen=True)
class Split:
    """One split's prepared samples, with their ids, labels and positions in the input."""

    dataset: Dataset
    rows: np.ndarray
    """Each sample's position in the input."""

    ids: pa.ChunkedArray
    truth: pa.ChunkedArray | None
    skipped: dict[str, list]
    """The columns `row`, `id` and `reason` of the rows that are not among its samples."""

    fingerprint: str
    classes: tuple[str, ...]
    """What the class numbers stand for: the training classes, then any only this split has."""

    sizes: np.ndarray | None = None
    """For a structured task, each image's width and height as it was given."""

    @property
    def labels_fingerprint(self) -> str | None:
        labels = self.dataset.labels if self.dataset.targets is None else self.dataset.targets
        return None if labels is None else hashlib.sha256(labels.data).hexdigest()[:16]

    def changing(self, **changes: Any) -> "Split":
        """With these fields of its data set replaced."""
        return replace(self, dataset=replace(self.dataset, **changes))


@dataclass(frozen=True)
class Preparer:
    """Reads a Source into a Split, and fits or applies the preprocessing."""

    feature_executor: FeatureExecutor
    on_progress: OnProgress
    stream: bool | None = None

    def vectors(
        self, selection: Selection, options: ReadOptions, encoder: SentenceEncoder | None = None
    ) -> tuple[Preprocessing, Split, Description]:
        # All rows say what kind each column is. Only the training rows set its scale.
        embedders = Embedders(encoder, selection.whole.schema)
        embedded = fit_embedders(selection.whole, selection.training, options, embedders)
        layout = VectorLayout.fit(self._embedding(selection.whole, embedded), options)
        source = self._embedding(selection.training, embedded)
        reading = Pass(layout, source)
        x = reading.to_array()
        scaling = Scaling.fit(x, layout, weighs=not source.schema.is_migrated)
        description = describe_vectors(source, layout, scaling, x, reading.skipped)
        description.treatments[:0] = describe_embedded(selection.training, embedded)
        preprocessing = Preprocessing(
            options, layout, None, scaling, source.schema, embedded=embedded
        )
        return preprocessing, _split(reading, x, preprocessing, None), description

    def _embedding(self, source: Source, embedded: Sequence[EmbeddedView]) -> Source:
        def compute(encoder: SentenceEncoder, chunks: Iterable[Chunk]) -> Iterator[np.ndarray]:
            self.feature_executor.converting(source.count)
            advance = self._counting(f"Computing {encoder.spec.name} features", source.count)
            return frozen_features(encoder, chunks, self.feature_executor, advance)

        return with_embeddings(source, embedded, compute)

    def _counting(self, task: str, total: int) -> Callable[[int], None]:
        done = 0

        def advance(samples: int) -> None:
            nonlocal done
            done += samples
            self.on_progress(task, done, total)

        advance(0)
        return advance

    def images(
        self,
        source: Source,
        options: ReadOptions,
        survey: Survey,
        layout: ImageLayout,
        frozen: Backbone | None,
    ) -> tuple[Preprocessing, Split, Description]:
        reading, x = self._read(source, layout, frozen)
        scaling = Scaling.fit(x[:]) if frozen else None
        description = describe_images(source, survey, layout, reading.skipped)
        if isinstance(x, DiskArray):
            how = f"from {filesize.decimal(x.nbytes)} of decoded images in the cache folder"
            description.treatments.append(("Streamed", how))
        source.schema.views = []
        preprocessing = Preprocessing(options, layout, frozen, scaling, source.schema)
        return preprocessing, _split(reading, x, preprocessing, None), description

    def further(self, source: Source, preprocessing: Preprocessing, like: Split | None) -> Split:
        """Prepare data as the training data was, and number its classes `like` another split's."""
        source.warnings += remarks_on(source, preprocessing.embedded)
        source = self._embedding(source, preprocessing.embedded)
        reading, x = self._read(source, preprocessing.layout, preprocessing.frozen)
        return _split(reading, x, preprocessing, like)

    def _read(
        self, source: Source, layout: Layout, frozen: Backbone | None
    ) -> tuple[Pass, Samples]:
        task = f"Computing {frozen.spec.name} features" if frozen else f"Reading {source.name}"
        advance = self._counting(task, source.count)
        converting = self.feature_executor.converting(source.count) if source.images else None
        reading = Pass(layout, source, converting)
        if frozen is None:
            return reading, reading.to_samples(self.stream, advance)
        size = 4 * source.count * frozen.width
        check_memory(f"The features of {source.name}", size, "Use fewer samples.")
        room = np.empty((source.count, frozen.width), np.float32)
        return reading, stacked(
            frozen_features(frozen, reading, self.feature_executor, advance), room
        )


def check_enough_samples(name: str, x: Samples, clusters: int) -> None:
    different = set()
    for sample in x:
        different.add(_digest(sample))
        if len(different) == clusters:
            return
    count = f"{len(x):,} sample(s)"
    if len(different) < len(x):
        count = f"{len(different):,} different sample(s) among its {len(x):,}"
    raise InputError(
        f"clusters: {clusters:,} clusters cannot be found in {name}, which has only {count}."
    )


def count_shared_samples(training: Samples, held_out: Samples) -> int:
    """How many of the held-out samples are also training samples."""
    waiting = Counter(map(_digest, held_out))
    return sum(waiting.pop(_digest(sample), 0) for sample in training)


def _digest(sample: np.ndarray) -> bytes:
    return hashlib.sha256(sample.tobytes()).digest()


def _split(reading: Pass, x: Samples, preprocessing: Preprocessing, like: Split | None) -> Split:
    source, rows = reading.source, reading.rows
    if scaling := preprocessing.scaling:
        x = _standardised_in_place(x[:], scaling)
    truth = None if source.labels is None else source.labels.take(rows)
    classes = class_names(truth, like.classes if like else ())
    dataset = Dataset(x, view_widths=preprocessing.view_widths, kind=preprocessing.data_kind)
    if truth is not None:
        labels = class_numbers(truth, classes)
        trained_on = like.dataset.labels if like and like.classes else labels
        assert trained_on is not None
        dataset = replace(dataset, labels=labels, class_sizes=class_sizes(trained_on, len(classes)))
    ids = source.ids_at(rows)
    left_out = source.skipped_rows(reading.skipped)
    skipped = {name: [getattr(row, name) for row in left_out] for name in SkippedRow._fields}
    return Split(
        dataset, source.input_rows(rows), ids, truth, skipped, reading.fingerprint, classes
    )


def _standardised_in_place(x: np.ndarray, scaling: Scaling) -> np.ndarray:
    """Scaled rows are no wider, so they overwrite only rows that have been read."""
    width = len(scaling.kept)
    room = x.reshape(-1)[: len(x) * width].reshape(len(x), width)
    return stacked(forward_in_batches(Standardise(scaling), x, torch.device("cpu")), room)
