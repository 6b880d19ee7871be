"""The changes with which a sweep may be resumed: those that leave its finished trials valid."""

import json
from dataclasses import replace
from typing import Any

from orchestration.inputs.identity import (
    DATA,
    FINGERPRINTS,
    LABELS,
    PLUGIN_CODE,
    PRETRAINED,
    Identity,
)
from results.storage import layout
from results.storage.manifest import FORMAT_VERSION, Manifest
from results.storage.store import OutputError, Store
from search_spaces.sweep import Condition, Sweep

_OF_THE_SEARCH = ("sampler", "portfolio", "pruning", "repeats")
"""They decide which trials run, and not what a trial's score means."""


def with_stored_numbers(sweep: Sweep, stored: Manifest) -> Sweep:
    """A grid's stored cells keep their numbers, wherever a new value is listed."""
    paths = {info.grid.get("data") for info in stored.conditions}
    has_moved = not paths <= {condition.grid.get("data") for condition in sweep.conditions}

    def cell(grid: dict[str, Any]) -> dict[str, Any]:
        """Data that has moved is known by its order, and then checked by its fingerprint."""
        return {key: value for key, value in grid.items() if not (has_moved and key == "data")}

    left, ordered = list(sweep.conditions), list[Condition]()
    for info in stored.conditions:
        found = next((each for each in left if cell(each.grid) == cell(info.grid)), None)
        if found is None:
            return sweep  # `allowed_changes` names what is gone.
        ordered.append(found)
        left = [each for each in left if each is not found]
    numbered = [replace(each, number=n) for n, each in enumerate([*ordered, *left])]
    return replace(sweep, conditions=numbered)


def allowed_changes(store: Store, stored: Manifest, current: Manifest, sweep: Sweep) -> list[str]:
    """Return each change in words, or raise OutputError that names those that are not allowed."""
    was, now = stored.identity, current.identity
    changed = [key for key in {**was, **now} if was.get(key) != now.get(key)]
    refused = [key for key in changed if not _is_allowed(key, was, now, sweep, store)]
    causes = [_in_words(key, was.get(key), now.get(key)) for key in refused]
    for first, again in zip(stored.conditions, current.conditions, strict=False):
        if not causes and first.objective != again.objective:
            causes.append(f"it was ranked by {first.objective} and would be by {again.objective}")
    if causes and {DATA, LABELS} & {*refused} and stored.format_version < FORMAT_VERSION:
        raise OutputError(
            f"{store.location} was made by an earlier release, and its data has either changed or "
            f"is now read differently.{_reading_then_and_now(stored, current)}\nIts trials would "
            "not compare with new ones, but its answer and its model still open. Give the same "
            "command with another --out."
        )
    if DATA in refused:
        raise OutputError(
            f"{store.location} holds a different sweep: {'; '.join(causes)}. Its trials would not "
            "compare with new ones. To add rows and keep the clusters, give `consweep update "
            f"{store.location} NEW_DATA --out NEW`. To search anew, choose another --out."
        )
    if causes:
        raise OutputError(
            f"{store.location} holds a different sweep: {'; '.join(causes)}. Its trials would not "
            "compare with new ones. Undo the change, or choose another --out and add "
            f"--from {store.location} to start from its best settings."
        )
    new = [f"methods.{name}." for name in now["methods"] if name not in was["methods"]]
    shown = (key for key in changed if key not in FINGERPRINTS and not key.startswith(tuple(new)))
    return [_in_words(key, was.get(key), now.get(key)) for key in shown]


def _reading_then_and_now(stored: Manifest, current: Manifest) -> str:
    then, now = (
        dict.fromkeys(line for info in manifest.conditions for line in info.data)
        for manifest in (stored, current)
    )
    lines = [f"then: {line}" for line in then if line not in now]
    return "".join(f"\n  {each}" for each in [*lines, *(f"now: {n}" for n in now if n not in then)])


def _is_allowed(key: str, was: Identity, now: Identity, sweep: Sweep, store: Store) -> bool:
    before, after = was.get(key, []), now.get(key, [])
    if key == PLUGIN_CODE:
        return not before or (store.exists(layout.PLUGINS) and _has_the_stored_code(store, sweep))
    if key in FINGERPRINTS:  # One fingerprint for each condition, and new cells come last.
        has_grown = any(was[name] != now.get(name) for name in was if name.startswith("grid."))
        has_grown |= len(now[DATA]) > len(was[DATA])  # A new entry's `when` can add cells too.
        if not before and key != PRETRAINED:
            before = [None] * len(was[DATA])
        return has_grown and before == after[: len(before)]
    if key == "methods" or key.startswith("grid."):
        return bool(before and after) and all(before.count(v) <= after.count(v) for v in before)
    return key.partition(".")[0] in _OF_THE_SEARCH or _is_of_a_search(key, was, sweep)


def _is_of_a_search(key: str, was: Identity, sweep: Sweep) -> bool:
    """Anything of a new method, and of a setting that is searched now."""
    for name, space in sweep.spaces.items():
        if key.startswith(prefix := f"methods.{name}."):
            part, setting, *_ = f"{key.removeprefix(prefix)}.".split(".")
            is_searched = part in ("search", "settings") and setting in space.search
            return name not in was["methods"] or part == "first" or is_searched
    return False


def _has_the_stored_code(store: Store, sweep: Sweep) -> bool:
    return all(
        store.read(copy) == text
        for name, text in sweep.plugins.files.items()
        if store.exists(copy := f"{layout.PLUGINS}/{name}")
    )


def _in_words(key: str, stored: Any, current: Any) -> str:
    if key in FINGERPRINTS:
        how = "added" if stored is None else "taken away" if current is None else "changed"
        return f"{key} {'were' if key.endswith('labels') else 'was'} {how}"
    was, now = ("not set" if value is None else json.dumps(value) for value in (stored, current))
    return f"{key} was {was} and is now {now}"
