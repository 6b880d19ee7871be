"""A model's file: safetensors, with groups of weights and a description in its header."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic_core import to_json
from safetensors.torch import load, save
from torch import Tensor, from_numpy

from training.answer.grouping import Grouping
from training.core.errors import InputError
from training.migrations.models import upgraded

FORMAT_VERSION = 3
LEAF_CENTRES = "leaves/centres"
_METADATA_KEY = "consweep"


def to_file(description: object, groups: Mapping[str, Mapping[str, Tensor]]) -> bytes:
    tensors = {
        f"{group}/{name}": tensor.cpu().contiguous()
        for group, weights in groups.items()
        for name, tensor in weights.items()
    }
    return save(tensors, {_METADATA_KEY: to_json(description, inf_nan_mode="null").decode()})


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


def grouping_of(content: bytes) -> Grouping:
    described = header_of(content, "the model")
    own = described.get("grouping")
    return Grouping(**own) if own else Grouping.plain(described["clusters"])


def with_grouping(content: bytes, grouping: Grouping) -> bytes:
    """No network is built for this, so it needs no plug-in and no pretrained model's library."""
    return _rewritten(header_of(content, "the model") | {"grouping": grouping}, load(content))


def leaf_centres_of(content: bytes) -> np.ndarray:
    return load(content)[LEAF_CENTRES].numpy()


def with_leaf_centres(content: bytes, centres: np.ndarray) -> bytes:
    return _rewritten(
        header_of(content, "the model"), load(content) | {LEAF_CENTRES: from_numpy(centres)}
    )


def without_frozen_parts(content: bytes) -> bytes:
    """A frozen encoder is large, and the same in every model of a sweep's condition."""
    described, tensors = header_of(content, "the model"), load(content)
    return _rewritten(described, {n: t for n, t in tensors.items() if not _is_frozen(n, described)})


def with_frozen_parts_of(whole: bytes, content: bytes) -> bytes:
    described = header_of(content, "the model")
    frozen = {name: tensor for name, tensor in load(whole).items() if _is_frozen(name, described)}
    return _rewritten(described, load(content) | frozen)


def _is_frozen(name: str, described: dict[str, Any]) -> bool:
    return name.startswith("embedder") or (name.startswith("backbone/") and described["encoder"])


def _rewritten(described: dict[str, Any], tensors: dict[str, Tensor]) -> bytes:
    header = to_json(described | {"format_version": FORMAT_VERSION})
    return save(tensors, {_METADATA_KEY: header.decode()})


def group_of(group: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    prefix = f"{group}/"
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}
