"""What may not change when a sweep is resumed."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from orchestration.inputs import ConditionInput
from results.store import OutputError
from search_spaces.schema import PATH_KEYS
from search_spaces.section import defaults_of
from search_spaces.sweep import Sweep
from training.data.options import FILE_FORMAT_KEYS

PRETRAINED = "the pretrained encoder"
_MAY_CHANGE = {"budget", "resources", "ensemble"}
# The data is known by its values, wherever it lies and however it is saved.
_WHEREABOUTS = {*PATH_KEYS, *FILE_FORMAT_KEYS}

Identity = dict[str, Any]


def identity_of(sweep: Sweep, inputs: Sequence[ConditionInput]) -> Identity:
    document = sweep.file.model_dump(mode="json", exclude_defaults=True, exclude=_MAY_CHANGE)
    document["data"] = _without_whereabouts(document["data"])
    for name, space in sweep.spaces.items():
        # A setting that is written out with its default value is no change.
        defaults = defaults_of(space.settings_class)
        fixed = {key: value for key, value in space.fixed.items() if value != defaults[key]}
        document["methods"][name]["settings"] = fixed
        document["methods"][name].pop("trials", None)
    grid = document.pop("grid", {})
    if "data" in grid:
        grid["data"] = [_without_whereabouts(cell) for cell in grid["data"]]
    fingerprints: dict[str, list[Any]] = {
        "the data": [item.train.fingerprint for item in inputs],
        "the labels": [item.train.labels_fingerprint for item in inputs],
        PRETRAINED: [backbone.fingerprint for item in inputs for backbone in item.pretrained],
        "the plug-in code": [sweep.plugins.fingerprint],
    }
    for name in ("validation", "test", "transfer_train", "transfer"):
        splits, shown = [item.held_out.get(name) for item in inputs], name.replace("_", " ")
        fingerprints[f"the {shown} data"] = [split and split.fingerprint for split in splits]
        fingerprints[f"the {shown} labels"] = [s and s.labels_fingerprint for s in splits]
    return {
        "methods": sorted(sweep.spaces),
        **dict(_flattened(document)),
        # The order of the keys decides which cell has which number.
        **({"grid": list(grid), **dict(_flattened(grid, "grid."))} if grid else {}),
        **{name: values for name, values in fingerprints.items() if any(values)},
    }


def short_hash(identity: Identity) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:8]


def check_unchanged(location: str, stored: Identity, current: Identity) -> None:
    changes = [
        _change(key, stored.get(key), current.get(key))
        for key in {**stored, **current}
        if stored.get(key) != current.get(key)
    ]
    if changes:
        raise OutputError(
            f"{location} holds a different sweep: {'; '.join(changes)}. Only the budget, the "
            "resources, the ensemble's size and the data's location may change. Undo the change, "
            "or choose another --out."
        )


def _change(key: str, stored: Any, current: Any) -> str:
    if key.startswith("the "):
        how = "added" if stored is None else "taken away" if current is None else "changed"
        return f"{key} {'were' if key.endswith('labels') else 'was'} {how}"
    was, now = ("not set" if value is None else json.dumps(value) for value in (stored, current))
    return f"{key} was {was} and is now {now}"


def _without_whereabouts(data: Any) -> dict[str, Any]:
    keys = data if isinstance(data, dict) else {}
    return {key: value for key, value in keys.items() if key not in _WHEREABOUTS}


def _flattened(document: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in document.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
