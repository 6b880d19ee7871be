"""The ranges that a stored sweep searched, and the values that its trials took from them."""

import json
import math
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML, YAMLError

from results.storage import layout
from results.storage.store import OutputError, Store
from results.tables.parquet import Row

Limits = tuple[float | None, float | None]
WIDENING = {"log": 5, "choice": 2}
"""The factors by which an end is moved. Any other range is doubled."""


@dataclass(frozen=True)
class Range:
    kind: str
    """`choice`, `int`, `uniform` or `log`."""

    values: tuple[Any, ...]
    """Every choice, or both ends."""

    @property
    def is_numeric(self) -> bool:
        return all(type(value) in (int, float) for value in self.values)

    def widened(self, end: str, limits: Limits, *, is_whole: bool) -> "Range":
        """With more room at its `upper` or `lower` end, as far as the limits allow."""
        low, high = min(self.values), max(self.values)
        (least, most), factor = limits, WIDENING.get(self.kind)
        if end == "upper":
            moved = high * factor if factor and low > 0 else 2 * high - low
            moved = moved if most is None else min(moved, most)
        else:
            moved = low / (factor or WIDENING["log"]) if low > 0 else 2 * low - high
            moved = moved if least is None else max(moved, least)
        moved = math.ceil(moved) if is_whole else float(f"{moved:.9g}")
        if low <= moved <= high:
            return self
        ends = (min(low, moved), max(high, moved))
        return Range(self.kind, (*self.values, moved) if self.kind == "choice" else ends)

    def position(self, value: Any) -> float:
        """Where a value lies, from 0 to 1, on the scale on which it was drawn."""
        if self.kind == "choice":
            ordered = sorted(self.values) if self.is_numeric else self.values
            return ordered.index(value) / max(1, len(ordered) - 1)
        scale = math.log if self.kind == "log" else float
        low, high = map(scale, self.values)
        return (scale(value) - low) / (high - low) if high > low else 0.5


@dataclass(frozen=True)
class SearchSpace:
    """The searched ranges of a stored sweep, read from its sweep.yaml."""

    ranges: dict[str, dict[str, Range]]
    """By method, and then by setting."""

    quotas: dict[str, int]
    """Of the methods whose number of trials is fixed."""

    exhaustive: set[str]
    """The methods that try each combination once."""

    @classmethod
    def read(cls, store: Store) -> "SearchSpace":
        try:
            document = YAML(typ="safe").load(store.read(layout.SWEEP_FILE))
            methods, grid = document["methods"].items(), document["grid"]
            ranges = {
                method: {n: _range(each) for n, each in section["search"].items() if n not in grid}
                for method, section in methods
            }
            trials = {method: section.get("trials") for method, section in methods}
            quotas = {method: count for method, count in trials.items() if isinstance(count, int)}
            return cls(ranges, quotas, {method for method in trials if trials[method] == "all"})
        except (FileNotFoundError, YAMLError, LookupError, TypeError, ValueError) as error:
            raise OutputError(
                f"{store.path(layout.SWEEP_FILE)} is missing or damaged. Resume the sweep with "
                "the command that started it, which writes the file again."
            ) from error

    def parameters(self, trial: Row) -> dict[str, Any]:
        """The searched settings that applied. A null column may mean a chosen None, or no draw."""
        settings = json.loads(trial["settings"])
        return {
            name: settings[name]
            for name, allowed in self.ranges.get(trial["method"], {}).items()
            if trial.get(f"param_{name}") is not None or None in allowed.values
            if _holds(allowed, settings[name])
        }


def _range(options: dict[str, Any]) -> Range:
    (kind,) = options.keys() - {"when"}
    return Range(kind, tuple(options[kind]))


def _holds(allowed: Range, value: Any) -> bool:
    if allowed.kind == "choice":
        return value in allowed.values
    return value is not None and allowed.values[0] <= value <= allowed.values[1]
