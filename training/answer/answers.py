"""What any saved model gives for consecutive samples."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from training.data.source import Source

_DOUBTS = {
    "confidence": pa.float64(),
    "outlier": pa.bool_(),
    "name": pa.string(),
    "novelty": pa.float64(),
}
CLUSTERS = pa.schema({"id": pa.string(), "cluster": pa.int64(), **_DOUBTS})
LABELS = pa.schema({"id": pa.string(), "label": pa.string(), **_DOUBTS})


@dataclass(frozen=True)
class Answers:
    table: pa.Table
    """The rows of the file that `predict` writes."""

    done: int
    """How many samples have been seen so far."""

    skipped: dict[int, str]


class AnswerTable(NamedTuple):
    """The file that `predict` writes. Its parts are computed as they are taken."""

    source: Source
    schema: pa.Schema
    parts: Iterator[Answers]
