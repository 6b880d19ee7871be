"""Changes to a sweep from the command line or from Python."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

from search_spaces.documents import Document
from search_spaces.schema import SweepFile
from search_spaces.section import fields_of, lacks_word, unknown
from search_spaces.space import IMBALANCE_KEYS
from training.core.errors import InputError
from training.core.settings import MethodSettings
from training.registry import accepted_settings

_OTHER_PART = {"settings": "search", "search": "settings"}


def apply_override(document: Document, key: str, value: Any) -> None:
    """Set a dotted key, or fix a bare setting for every method that has it."""
    path = _path_of(key, document)
    if len(path) > 1 or key in SweepFile.model_fields:
        _set(document, path, value)
        return
    if key in IMBALANCE_KEYS:
        _set(document, ["data", key], value)
    else:
        settings = _settings_by_entry(document)
        owners = [name for name in settings if key in fields_of(settings[name])]
        if settings and not owners:
            known = chain.from_iterable(map(fields_of, settings.values()))
            raise InputError(_unknown_setting(key, known))
        # Methods share names such as `readout`, but each has its own words for it.
        for name in [n for n in owners if not lacks_word(settings[n], key, value)] or owners:
            _set(document, ["methods", name, "settings", key], value)
    if isinstance(document.get("grid"), dict):
        document["grid"].pop(key, None)


def _path_of(key: str, document: Document) -> list[str]:
    """A method's name may have dots of its own, as `sklearn.cluster:DBSCAN` does."""
    listed = document.get("methods")
    for name in sorted(map(str, listed), key=len, reverse=True) if isinstance(listed, dict) else ():
        if key.startswith(prefix := f"methods.{name}."):
            return ["methods", name, *key.removeprefix(prefix).split(".")]
    return key.split(".")


def _settings_by_entry(document: Document) -> dict[str, type[MethodSettings]]:
    listed, settings = document.get("methods"), {}
    for name, section in listed.items() if isinstance(listed, dict) else ():
        named = section.get("method") if isinstance(section, dict) else None
        settings[name] = accepted_settings(str(named or name))
    return settings


def _unknown_setting(key: str, settings: Iterable[str]) -> str:
    for section, field in SweepFile.model_fields.items():
        if key in getattr(field.annotation, "model_fields", ()):
            return f"--set: '{key}' is not a method's setting. Did you mean '{section}.{key}'?"
    return unknown("--set", "setting", key, dict.fromkeys([*settings, *SweepFile.model_fields]))


def _set(document: Document, path: list[str], value: Any) -> None:
    holders = [document]
    for part in path[:-1]:
        if holders[-1].get(part) is None or isinstance(holders[-1][part], bool):
            holders[-1][part] = {}
        if not isinstance(holders[-1][part], dict):
            raise InputError(f"--set {'.'.join(path)}: '{part}' is a value; it has no keys.")
        holders.append(holders[-1][part])
    holders[-1][path[-1]] = value
    if len(path) == 2 and path[0] == "data" and isinstance(document.get("grid"), dict):
        document["grid"].pop(path[1], None)  # Else each cell would undo the override.
    if len(path) == 4 and path[0] == "methods" and path[2] in _OTHER_PART:
        # A setting is either fixed or searched, and the override decides which.
        other = holders[2].get(_OTHER_PART[path[2]])
        if isinstance(other, dict):
            other.pop(path[3], None)
