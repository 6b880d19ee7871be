"""What makes a sweep this one. `growth.py` says which of it may change when it is resumed."""

import hashlib
import json
from collections.abc import Sequence
from itertools import chain
from typing import Any

from orchestration.inputs.condition_input import ConditionInput
from search_spaces.documents import flattened
from search_spaces.schema import PATH_KEYS
from search_spaces.sweep import Sweep
from training.data.options import FILE_FORMAT_KEYS

_MAY_CHANGE = {"budget", "resources", "ensemble", "track"}
# The data is known by its values, wherever it lies and however it is saved.
_WHEREABOUTS = {*PATH_KEYS, *FILE_FORMAT_KEYS, "earlier"}
_ALWAYS_NAMED = ("pruning.grace", "pruning.keep")

DATA, LABELS = "the data", "the labels"
PRETRAINED = "the pretrained encoder"
PLUGIN_CODE = "the plug-in code"
_HELD_OUT = {
    name: (f"the {name} data".replace("_", " "), f"the {name} labels".replace("_", " "))
    for name in ("validation", "test", "transfer_train", "transfer")
}
FINGERPRINTS = {DATA, LABELS, PRETRAINED, PLUGIN_CODE, *chain(*_HELD_OUT.values())}
"""The keys of an identity that hold fingerprints. All others are keys of the sweep file."""

Identity = dict[str, Any]


def _settings_identity(sweep: Sweep) -> Identity:
    """Whatever differs from the defaults that the sweep began with."""
    document = sweep.file.model_dump(mode="json", exclude=_MAY_CHANGE)
    document["data"], grid = _without_whereabouts(document["data"]), document.pop("grid")
    for name, space in sweep.spaces.items():
        entry = sweep.file.methods[name].model_dump(mode="json", exclude_defaults=True)
        fixed = {key: value for key, value in space.fixed.items() if value != space.defaults[key]}
        document["methods"][name] = {**entry, "settings": fixed, "trials": {}}
    if "data" in grid:
        grid["data"] = [_without_whereabouts(cell) for cell in grid["data"]]
    defaults = {k: v for k, v in sweep.defaults.keys.items() if k not in _ALWAYS_NAMED}
    return {
        "methods": sorted(sweep.spaces),
        **{
            key: value for key, value in flattened(document) if (key, value) not in defaults.items()
        },
        # The order of the keys decides which cell has which number.
        **({"grid": list(grid), **dict(flattened(grid, "grid."))} if grid else {}),
    }


def identity_of(sweep: Sweep, inputs: Sequence[ConditionInput]) -> Identity:
    fingerprints: dict[str, list[Any]] = {
        DATA: [item.train.fingerprint for item in inputs],
        LABELS: [item.train.labels_fingerprint for item in inputs],
        PRETRAINED: [backbone.fingerprint for item in inputs for backbone in item.pretrained],
        PLUGIN_CODE: [sweep.plugins.fingerprint],
    }
    for name, (data, labels) in _HELD_OUT.items():
        splits = [item.held_out.get(name) for item in inputs]
        fingerprints[data] = [split and split.fingerprint for split in splits]
        fingerprints[labels] = [split and split.labels_fingerprint for split in splits]
    return _settings_identity(sweep) | {
        name: each for name, each in fingerprints.items() if any(each)
    }


def short_hash(identity: Identity) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:8]


def _without_whereabouts(data: Any) -> dict[str, Any]:
    keys = data if isinstance(data, dict) else {}
    return {key: value for key, value in keys.items() if key not in _WHEREABOUTS}
