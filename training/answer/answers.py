"""What any saved model gives for consecutive samples."""

from dataclasses import dataclass

import pyarrow as pa


@dataclass(frozen=True)
class Answers:
    table: pa.Table
    """The rows of the file that `predict` writes."""

    done: int
    """How many samples have been seen so far."""

    skipped: dict[int, str]
