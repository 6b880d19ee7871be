"""Applies a model to new data."""

import copy
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from torch import nn

from training.answer.answers import CLUSTERS, LABELS, Answers, AnswerTable
from training.answer.drift import DriftWatch
from training.answer.export import to_onnx
from training.answer.grouping import Grouping
from training.answer.network import AnswerNetwork, Found
from training.answer.parts import Parts
from training.core.devices import best_device
from training.core.errors import InputError
from training.core.files import suffix_of
from training.data.embedding.views import EmbeddedView, remarks_on, with_embeddings
from training.data.options import ReadOptions
from training.data.prepare.collecting import describe_skipped
from training.data.readers.formats import FORMATS
from training.data.readers.reading import (
    as_inputs,
    check_keys_are_honoured,
    is_available,
    is_path,
    open_source,
)
from training.data.source import Chunk, Source
from training.data.tables.vectors import VectorLayout
from training.networks.inference import forward_in_batches

NO_CLUSTER = -1
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


@dataclass(frozen=True)
class Predictions:
    """For consecutive samples. One that could not be read has a row of NaN."""

    rows: np.ndarray
    found: Found
    novelty: np.ndarray
    skipped: dict[int, str]

    @property
    def clusters(self) -> np.ndarray:
        return np.nan_to_num(self.found.clusters, nan=NO_CLUSTER).astype(int)


def open_for(parts: Parts, data: Any, changes: Mapping[str, Any]) -> Source:
    """Open data with the settings that the training data needed, and these changes to them."""
    preprocessing = parts.preprocessing
    takes_images = preprocessing.layout.kind == "images"
    kept = preprocessing.options.model_dump()
    kept["kind"] = kept["kind"] if takes_images else "vectors"
    kept["labels"] = None if kept["labels"] == "folders" else kept["labels"]
    missing = [*kept["missing"], *changes.get("missing", [])]
    kept["text"] = [name for each in preprocessing.embedded for name in each.origin.columns]
    options = ReadOptions.model_validate({**kept, **changes, "missing": missing})
    inputs = as_inputs(data)
    if takes_images and not any(map(is_path, inputs)):
        inputs = [data]  # Images have no views, so a list of arrays is a list of images.
    source = open_source(inputs, preprocessing.request(options, for_prediction=True))
    check_keys_are_honoured(source, ReadOptions.model_validate(changes), {"kind"})
    return source


def with_features(parts: Parts, source: Source) -> Source:
    """Its texts and sparse matrices are embedded as they are read."""
    source.notes += remarks_on(source, parts.preprocessing.embedded)
    return with_embeddings(source, parts.preprocessing.embedded, _computed_here)


def _as_table_if_texts(data: Any, embedded: Sequence[EmbeddedView]) -> Any:
    """A model of text alone also takes a list, an array or a Series of texts."""
    is_of_text = len(embedded) == 1 and embedded[0].origin.columns
    is_column = isinstance(data, list | tuple) or getattr(data, "ndim", 0) == 1
    if not (is_of_text and embedded[0].origin.is_whole_view and is_column):
        return data
    texts = [item if isinstance(item, str) else None for item in data]
    if not any(texts) or all(_names_a_table(text) for text in texts):
        return data
    first, *others = embedded[0].origin.columns
    return pa.table(
        {first: pa.array(texts, pa.string())} | dict.fromkeys(others, [""] * len(texts))
    )


def _names_a_table(text: str | None) -> bool:
    if not text:
        return False
    looks_so = suffix_of(Path(text)) in FORMATS or text.endswith((".zip", "/"))
    return looks_so and is_available(text)


def _computed_here(network: nn.Module, chunks: Iterable[Chunk]) -> Iterator[np.ndarray]:
    device = best_device()
    network = network if device.type == "cpu" else copy.deepcopy(network).to(device)
    return (part for chunk in chunks for part in forward_in_batches(network, chunk.x, device))


def stream(parts: Parts, source: Source) -> Iterator[Predictions]:
    device, answering, drift = best_device(), AnswerNetwork(parts), _watch(parts)
    preparing = replace(parts.preprocessing, rescale=None).layers()
    network = nn.Sequential(*preparing, answering)
    if device.type != "cpu":  # The model itself stays on the CPU, so its pickle loads anywhere.
        network = copy.deepcopy(network).to(device)
    skipped: dict[int, str] = {}
    start = 0
    for chunk in parts.preprocessing.layout.chunks(source):
        count = len(chunk.rows) + len(chunk.skipped)
        found = np.full((count, answering.width), np.nan, np.float32)
        if len(chunk.rows):
            outputs = forward_in_batches(network, chunk.x, device)
            found[chunk.rows - start] = np.concatenate(list(outputs))
            if drift:
                drift.see(chunk.x)
        own = answering.found_in(found)
        novelty = parts.support.novelty(own.distances) if parts.support else own.distances
        yield Predictions(np.arange(start, start + count), own, novelty, chunk.skipped)
        skipped |= chunk.skipped
        start += count
    check_some_were_read(source, skipped)
    source.warnings.extend(drift.warnings() if drift else ())


def _one_row_each(parts: Parts, source: Source, schema: pa.Schema) -> Iterator[Answers]:
    for part in stream(parts, source):
        is_skipped = part.clusters == NO_CLUSTER
        numbers = pa.array(part.clusters, mask=is_skipped)
        names, distances = pa.array(_names_of(parts), pa.string()), part.found.distances
        columns = [
            source.ids_at(part.rows),
            names.take(numbers) if parts.classes else numbers,
            pa.array(part.found.confidence, mask=is_skipped),
            pa.array(distances > 1, mask=np.isnan(distances)),
            names.take(numbers),
            pa.array(part.novelty.round(3), from_pandas=True),
        ]
        yield Answers(pa.table(columns, schema=schema), part.rows[-1] + 1, part.skipped)


def _names_of(parts: Parts) -> list[str | None]:
    grouping = parts.grouping or Grouping.plain(parts.head.out_features)
    return list(parts.classes or map(grouping.name_of, range(grouping.columns)))


def check_some_were_read(source: Source, skipped: dict[int, str]) -> None:
    if len(skipped) == source.count:
        raise InputError(
            f"Nothing in {source.name} can be used. {describe_skipped(source, skipped)}."
        )


def _watch(parts: Parts) -> DriftWatch | None:
    layout, scaling = parts.preprocessing.layout, parts.preprocessing.scaling
    if isinstance(layout, VectorLayout) and scaling and parts.support:
        return DriftWatch(layout, scaling, parts.support)
    return None


class Model:
    """Assigns new samples to the clusters that a sweep found, or to the classes that it learned.

    Each method takes whatever a sweep takes: a path, an array, a tensor, a DataFrame, or a list
    of views. It returns one row for each row of the input, in order. One that cannot be read, or
    is no sample, is named in a warning, and gets the cluster -1, the label None or a row of NaN.
    """

    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    @property
    def width(self) -> int:
        """The number of columns that `transform` returns."""
        return self._parts.encoder.width

    @property
    def classes(self) -> np.ndarray | None:
        """A classifier's labels, in the order of `predict_proba`. Whole numbers stay numbers."""
        names = self._parts.classes
        if names and all(map(_WHOLE_NUMBER.fullmatch, names)):
            return np.array([int(name) for name in names])
        return np.array(names, dtype=object) if names else None

    @property
    def names(self) -> np.ndarray:
        """By its number, each cluster's name or else its title. A number not in use has None."""
        return np.array(_names_of(self._parts), dtype=object)

    def predict(self, data: Any) -> np.ndarray:
        """Return each sample's cluster or, for a classifier, its label."""
        numbers = self._for_each_row(data, lambda part: part.clusters, NO_CLUSTER)
        if (classes := self.classes) is None:
            return numbers
        if (numbers == NO_CLUSTER).any():
            classes = np.array([*classes, None], dtype=object)
        return classes[numbers]

    def predict_proba(self, data: Any) -> np.ndarray:
        """Return each sample's probability of being in each cluster or class."""
        return self._for_each_row(data, lambda part: part.found.probabilities, np.nan)

    def is_outlier(self, data: Any) -> np.ndarray:
        """Return whether each sample lies far from every cluster or class."""
        if self._parts.support is None:
            raise InputError("This model cannot tell outliers. Run its sweep again to renew it.")
        return self._for_each_row(data, lambda part: ~(part.found.distances <= 1), True)

    def novelty(self, data: Any) -> np.ndarray:
        """Return how unlike the training rows each sample is, as their percentile from 0 to 100."""
        return self._for_each_row(data, lambda part: part.novelty, np.nan)

    def transform(self, data: Any) -> np.ndarray:
        """Return each sample's learned representation."""
        return self._for_each_row(data, lambda part: part.found.embeddings, np.nan)

    def to_bytes(self) -> bytes:
        """Return the content of its file."""
        return self._parts.to_bytes()

    def to_onnx(self) -> bytes:
        """Return the content of the file that `consweep export` writes."""
        return to_onnx(self._parts)

    def answer_table(self, data: Any, options: dict[str, Any]) -> AnswerTable:
        """For `consweep predict`. `options` change how the data is read."""
        source = with_features(self._parts, open_for(self._parts, data, options))
        schema = LABELS if self._parts.classes else CLUSTERS
        return AnswerTable(source, schema, _one_row_each(self._parts, source, schema))

    def _for_each_row(
        self, data: Any, values_of: Callable[[Predictions], np.ndarray], gap: float
    ) -> np.ndarray:
        data = _as_table_if_texts(data, self._parts.preprocessing.embedded)
        source = with_features(self._parts, open_for(self._parts, data, {}))
        parts, skipped = [], dict[int, str]()
        for part in stream(self._parts, source):
            skipped |= part.skipped
            parts.append(values_of(part))
        gaps = describe_skipped(source, skipped)
        for warning in (*source.warnings, *([f"Skipped {gaps}."] if gaps else [])):
            warnings.warn(warning, stacklevel=3)
        others = np.array([each.row for each in source.other_rows], int)
        return np.insert(np.concatenate(parts), others - np.arange(len(others)), gap, axis=0)
