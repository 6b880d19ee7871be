"""The methods that a sweep file can name."""

from training.methods.base import Method
from training.methods.concurl import ConCURL

METHODS: dict[str, type[Method]] = {"concurl": ConCURL}
