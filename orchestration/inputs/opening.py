"""Opens the training data that a sweep file names. It needs no torch."""

from collections.abc import Sequence
from typing import Any

from search_spaces.schema import DataSection
from training.core.errors import InputError
from training.data.schema import Schema
from training.data.selection import Selection
from training.data.source import Request


def request_for(data: DataSection, schema: Schema) -> Request:
    return Request(data.read_options, schema, data.hints_source, split=data.training_split)


def open_training_data(
    inputs: Sequence[Any], data: DataSection, schema: Schema | None = None, labels: Any = None
) -> Selection:
    selection = Selection.open(inputs, data, request_for(data, schema or Schema()), labels)
    if data.image_size and not selection.whole.images:
        raise InputError(f"data.image_size has no effect on {selection.whole.name}. Leave it out.")
    return selection
