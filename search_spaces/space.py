"""One method's fixed settings and searched ones."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import islice, product
from typing import Any

from pydantic import ValidationError

from search_spaces.distributions import Distribution, Sampler, listed_values
from search_spaces.schema import MethodSection
from search_spaces.section import checked_setting, defaults_of, setting_type, unknown, validated
from training.errors import InputError
from training.methods import METHODS
from training.settings import TrainingSettings

MOST_CORNERS = 4096


@dataclass(frozen=True)
class Space:
    method: str
    fixed: Mapping[str, Any]
    search: Mapping[str, Distribution]
    """A setting comes after those that its `when` names."""

    @classmethod
    def checked(cls, method: str, section: MethodSection) -> "Space":
        """Check every name and value against the method's settings."""
        if method not in METHODS:
            raise InputError(unknown("methods", "method", method, METHODS))
        settings, where = METHODS[method].Settings, f"methods.{method}"
        fixed = {
            name: checked_setting(settings, name, value, f"{where}.settings")
            for name, value in section.settings.items()
        }
        for name, distribution in section.search.items():
            if name in fixed:
                raise InputError(f"{where}: '{name}' is under both settings and search. Keep one.")
            _check_distribution(settings, name, distribution, f"{where}.search")
        return cls(method, fixed, _in_dependency_order(section.search, f"{where}.search"))

    @property
    def settings_class(self) -> type[TrainingSettings]:
        return METHODS[self.method].Settings

    def fixing(self, values: Mapping[str, Any]) -> "Space":
        """Fix those of `values` that this method has, in place of any search over them."""
        own = {name: v for name, v in values.items() if name in self.settings_class.model_fields}
        search = {name: options for name, options in self.search.items() if name not in own}
        return replace(self, fixed={**self.fixed, **own}, search=search)

    def draw(self, sampler: Sampler) -> dict[str, Any]:
        """Pick the searched settings that apply."""
        return self._applying(
            lambda name, distribution: distribution.draw(
                sampler, self.qualified(name), setting_type(self.settings_class, name)
            )
        )

    def drawn_from(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Pick out of `values`, which has one for each searched setting, those that apply."""
        return self._applying(lambda name, _: values[name])

    def _applying(self, value_of: Callable[[str, Distribution], Any]) -> dict[str, Any]:
        drawn: dict[str, Any] = {}
        known = {**defaults_of(self.settings_class), **self.fixed}
        for name, distribution in self.search.items():
            if distribution.applies(known | drawn):
                drawn[name] = value_of(name, distribution)
        return drawn

    def qualified(self, name: str) -> str:
        """Methods that compete may give one setting different ranges, so their names differ."""
        return f"{self.method}.{name}"

    def settings(self, drawn: Mapping[str, Any]) -> TrainingSettings:
        return validated(self.settings_class, {**self.fixed, **drawn}, f"methods.{self.method}")

    def values_of(self, name: str) -> list[Any]:
        """The values that a setting can take; for a range, its ends."""
        standing = self.fixed.get(name, defaults_of(self.settings_class)[name])
        if name not in self.search:
            return [standing]
        distribution = self.search[name]
        ends = _extremes(self.settings_class, name, distribution)
        return [*ends, standing] if distribution.when else ends

    def check_some_trial_is_valid(self) -> None:
        """Settings can be fine one by one and clash together. Refuse a space where all do."""
        for corner in self._corners():
            try:
                self.settings_class.model_validate({**self.fixed, **corner})
            except ValidationError:
                continue
            return
        self.settings(next(self._corners()))

    def _corners(self) -> Iterator[dict[str, Any]]:
        corners = product(*(self.values_of(name) for name in self.search))
        for corner in islice(corners, MOST_CORNERS):
            yield dict(zip(self.search, corner, strict=True))


def _extremes(settings: type[TrainingSettings], name: str, options: Distribution) -> list[Any]:
    if options.log is not None and setting_type(settings, name) is int:
        return [int(end) if end.is_integer() else end for end in options.log]
    return options.extremes


def _check_distribution(
    settings: type[TrainingSettings], name: str, distribution: Distribution, where: str
) -> None:
    if name not in settings.model_fields:
        raise InputError(unknown(f"{where}.{name}", "key", name, settings.model_fields))
    if distribution.uniform is not None and setting_type(settings, name) is int:
        raise InputError(f"{where}.{name}: this is a whole number, so use int, log or choice.")
    for value in _extremes(settings, name, distribution):
        checked_setting(settings, name, value, where)
    for other, wanted in distribution.when.items():
        for value in listed_values(wanted):
            checked_setting(settings, other, value, f"{where}.{name}.when")


def _in_dependency_order(search: Mapping[str, Distribution], where: str) -> dict[str, Distribution]:
    # Sorted first, so that the order of keys in the file does not change what is drawn.
    needs = {name: sorted(search[name].when) for name in sorted(search)}
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        circle = " → ".join(error.args[1])
        raise InputError(f"{where}: the `when` conditions form a circle: {circle}.") from None
    return {name: search[name] for name in order if name in search}
