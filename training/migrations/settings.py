"""What an older record of a method's settings meant, where it lacks one that was added since."""

from collections.abc import Mapping
from typing import Any

_BEFORE_THEY_WERE_ADDED: dict[str, dict[str, Any]] = {
    "ClustererSettings": {"readout": "kmeans"},
    "ConCURLSettings": {"readout": "auto"},
    "SCoReSettings": {"projection": "plain"},
}
"""By the class of the settings. Only a setting whose default changes results needs an entry."""


def upgraded_settings(kind: type, recorded: Mapping[str, Any]) -> dict[str, Any]:
    entries = (_BEFORE_THEY_WERE_ADDED.get(base.__name__) for base in kind.__mro__)
    return next(filter(None, entries), {}) | dict(recorded)
