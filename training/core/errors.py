"""The errors that a user is meant to read."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_PASSWORD = re.compile(r"(\w://[^\s/:@]*:)\S*(?=@)|([?&](?:password|secret_key|token)=)[^\s&]+")


def without_passwords(text: str) -> str:
    """Hide the password of any URI in the text."""
    return _PASSWORD.sub(r"\1\2***", text)


class InputError(ValueError):
    """A sweep file, option or data set cannot be used. The message says why and what to do."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_passwords(message))


class SweepFailed(RuntimeError):
    """No trial of a condition gave a usable result. The message gives the trials' reasons."""


def near_miss(given: object, allowed: Iterable[object]) -> str:
    """Return a sentence that suggests the closest allowed word, or "" if none is close."""
    words = {str(word).lower(): word for word in allowed}
    matches = get_close_matches(str(given).lower(), words, n=1)
    return f" Did you mean '{words[matches[0]]}'?" if matches else ""


def listing(items: Iterable[object], limit: int = 30) -> str:
    """Join items for a message, cutting a long list short."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - limit:,} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + rest
