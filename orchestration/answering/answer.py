"""What the last stage makes of one condition's trials."""

from typing import NamedTuple

import pyarrow as pa


class Answer(NamedTuple):
    model: bytes
    """The content of the model's file."""
    tables: dict[str, pa.Table]
    """Its rows of the final tables."""
