"""A model's file: safetensors, with groups of weights and a description in its header."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from safetensors.torch import save
from torch import Tensor

from training.core.errors import InputError
from training.migrations.models import upgraded

FORMAT_VERSION = 3
_METADATA_KEY = "consweep"


def to_file(description: BaseModel, groups: Mapping[str, Mapping[str, Tensor]]) -> bytes:
    tensors = {
        f"{group}/{name}": tensor.cpu().contiguous()
        for group, weights in groups.items()
        for name, tensor in weights.items()
    }
    return save(tensors, {_METADATA_KEY: description.model_dump_json()})


def header_of(content: bytes, name: str) -> dict[str, Any]:
    """The model's description, in today's format."""
    # A safetensors file starts with the length of its JSON header.
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    stored = json.loads(header["__metadata__"][_METADATA_KEY])
    if stored["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{name} has format {stored['format_version']}, and this consweep reads formats up "
            f"to {FORMAT_VERSION}. Upgrade consweep."
        )
    return upgraded(stored) if stored["format_version"] < FORMAT_VERSION else stored


def group_of(group: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    prefix = f"{group}/"
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}
