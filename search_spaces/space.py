"""One method's fixed settings and searched ones."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from itertools import islice, product
from typing import Any

from search_spaces.defaults import Defaults
from search_spaces.distributions import Distribution, Suggester, listed_values, meets
from search_spaces.schema import MethodSection
from search_spaces.section import (
    checked_setting,
    defaults_of,
    fields_of,
    lacks_word,
    limits_of,
    setting_type,
    unknown,
    validated,
)
from training.core.dataset import Problem, is_wide
from training.core.errors import InputError
from training.core.plugins import is_reference
from training.core.settings import MethodSettings
from training.learning.methods.base import BaseMethod
from training.registry import accepted_settings, method_class

MAX_CORNERS = 4096
IMBALANCE_KEYS: dict[str, type] = {"imbalance_ratio": float, "imbalance_shape": str}


@dataclass(frozen=True)
class Space:
    """One entry under `methods`: its fixed settings, and the distributions of the searched ones."""

    method: str
    """The entry's name under `methods`."""

    implementation: str
    """A method of ours, or `module:Class`."""

    fixed: Mapping[str, Any]
    search: Mapping[str, Distribution]
    """A setting comes after those that its `when` names."""

    quota: int | None = None
    only_for: str | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Of every setting, as they were when the sweep began."""

    patience: int | None = None
    min_samples: int | None = None
    max_clusters: int | None = None
    plan: tuple[dict[str, Any], ...] | None = None
    """Under `trials: all`, the searched settings of each trial. `quota` is their number."""

    first: tuple[dict[str, Any], ...] = ()

    @classmethod
    def checked(cls, method: str, section: MethodSection, defaults: Defaults) -> "Space":
        """Check every name and value against the method's settings."""
        implementation, where = section.method or method, f"methods.{method}"
        settings = accepted_settings(implementation)
        _check_is_no_condition(section, where)
        if lacking := [name for name, info in fields_of(settings).items() if info.is_required()]:
            raise InputError(f"{where}: its setting '{lacking[0]}' needs a default.")
        fixed = {
            name: checked_setting(settings, name, value, f"{where}.settings")
            for name, value in section.settings.items()
        }
        for name, distribution in section.search.items():
            if name in fixed:
                raise InputError(f"{where}: '{name}' is under both settings and search. Keep one.")
            _check_distribution(settings, name, distribution, f"{where}.search")
        search = _in_dependency_order(section.search, f"{where}.search")
        own = defaults.of_method(implementation)
        space = cls(method, implementation, fixed, search, None, section.only_for, own)
        first = tuple(_checked_first(settings, each, f"{where}.first") for each in section.first)
        space = replace(
            space,
            min_samples=section.min_samples,
            max_clusters=section.max_clusters,
            patience=section.patience,
            first=first,
        )
        if section.patience and not section.trials:
            raise InputError(f"{where}.patience: it needs the entry's own `trials`.")
        if first and section.trials == "all":
            raise InputError(f"{where}.first: `trials: all` tries every combination. Keep one.")
        if idle := [name for each in first for name in each if name not in {**search, **fixed}]:
            raise InputError(f"{where}.first: '{idle[0]}' is not searched. Add it under search.")
        if section.trials != "all":
            return replace(space, quota=section.trials)
        if math.prod(len(options.extremes) for options in search.values()) > MAX_CORNERS:
            raise InputError(f"{where}: `trials: all` takes up to {MAX_CORNERS:,} combinations.")
        return space._planning(space._corners())

    def _planning(self, combinations: Iterable[Mapping[str, Any]]) -> "Space":
        distinct = {tuple(self.drawn_from(each).items()): 0 for each in combinations}
        return replace(self, plan=tuple(map(dict, distinct)), quota=len(distinct))

    def planned_for(self, problem: Problem) -> "Space":
        """Keep the combinations that are valid, and whose preprocessing suits the data."""

        def suits(values: Mapping[str, Any]) -> bool:
            try:
                self.settings(self.drawn_from(values)).check_suits(problem)
            except InputError:
                return False
            scaling = self.drawn_from(values).get("preprocessing", "standard")
            return scaling in ("standard", *problem.suited_rescalings)

        return self if self.plan is None else self._planning(filter(suits, self._corners()))

    @property
    def method_class(self) -> type[BaseMethod]:
        return method_class(self.implementation)

    @property
    def settings_class(self) -> type[MethodSettings]:
        return accepted_settings(self.implementation)

    def is_for(self, problem: Problem) -> bool:
        are_images = problem.kind.traits.are_images
        holds = {
            "vectors": not are_images,
            "wide vectors": not are_images
            and is_wide(problem.sample_shape[0], problem.view_widths),
            "views": problem.view_widths,
            "images": are_images,
        }
        is_enough = problem.samples >= (self.min_samples or 0)
        is_few = problem.clusters <= (self.max_clusters or math.inf)
        return is_enough and is_few and (self.only_for is None or bool(holds[self.only_for]))

    @property
    def effect_conditions(self) -> dict[str, dict[str, Any]]:
        """A plug-in may extend our settings, and use any of them at any time."""
        return {} if is_reference(self.implementation) else self.method_class.Settings.applies_when

    @property
    def idle_settings(self) -> set[str]:
        """Those that can have no effect, whatever is drawn."""
        known = {**self.defaults, **self.fixed}
        return {
            name
            for name, when in self.effect_conditions.items()
            if not meets({k: wanted for k, wanted in when.items() if k not in self.search}, known)
        }

    def has(self, setting: str) -> bool:
        return setting in fields_of(self.settings_class)

    def takes(self, setting: str, value: Any) -> bool:
        return self.has(setting) and not lacks_word(self.settings_class, setting, value)

    def fixing(self, values: Mapping[str, Any]) -> "Space":
        """Fix those of `values` that this method has, in place of any search over them."""
        own = {name: value for name, value in values.items() if self.takes(name, value)}
        search = {name: options for name, options in self.search.items() if name not in own}
        space = replace(self, fixed={**self.fixed, **own}, search=search)
        return space if self.plan is None else space._planning(space._corners())

    def draw(self, sampler: Suggester) -> dict[str, Any]:
        """Pick the searched settings that apply."""
        return self._applying(
            lambda name, distribution: distribution.draw(
                sampler, self.qualified(name), self.type_of(name)
            )
        )

    @property
    def first_draws(self) -> list[dict[str, Any]]:
        """A setting that has been fixed since, as by --set, keeps that value."""
        return [self.drawn_from({**self.defaults, **each}) for each in self.first]

    def holds(self, drawn: Mapping[str, Any]) -> bool:
        """Whether these values could be drawn. A sweep's ranges may have changed since."""
        return all(self.search[name].holds(value) for name, value in drawn.items())

    @property
    def limits(self) -> dict[str, tuple[float | None, float | None]]:
        return {name: limits_of(self.settings_class, name) for name in self.search}

    def type_of(self, name: str, values: Iterable[Any] = ()) -> type:
        """For a parameter of a user's function, it follows from the values that it is given."""
        if (kind := setting_type(self.settings_class, name)) is not object:
            return kind
        distribution = self.search.get(name)
        values = values or self.search[name].extremes
        given = {type(value) for value in values if value is not None}
        if distribution and distribution.log and type(self.defaults[name]) is int:
            return int if all(end.is_integer() for end in distribution.log) else float
        if given - {int, float} and len(given) > 1:
            raise InputError(
                f"methods.{self.method}: '{name}' varies over unlike kinds of value, and its "
                "column holds one kind. List the method twice, once with the words and once with "
                "the numbers."
            )
        return float if float in given else next(iter(given), str)

    def drawn_from(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Pick out of `values`, which has one for each searched setting, those that apply."""
        return self._applying(lambda name, _: values[name])

    def _applying(self, value_of: Callable[[str, Distribution], Any]) -> dict[str, Any]:
        drawn: dict[str, Any] = {}
        known = {**self.defaults, **self.fixed}
        for name, distribution in self.search.items():
            if distribution.applies(known | drawn):
                drawn[name] = value_of(name, distribution)
        return drawn

    def qualified(self, name: str) -> str:
        """The name for Optuna. Competing methods may give one setting different ranges."""
        return f"{self.method}.{name}"

    def settings(self, drawn: Mapping[str, Any]) -> MethodSettings:
        """The settings of one trial, without those that its method ignores."""
        kind, today = self.method_class.Settings, defaults_of(self.settings_class)
        changed = {name: value for name, value in self.defaults.items() if value != today[name]}
        values = {**changed, **self.fixed, **drawn}
        own = {name: values[name] for name in fields_of(kind) if name in values}
        return validated(kind, own, f"methods.{self.method}")

    def values_of(self, name: str) -> list[Any]:
        """The values that a setting can take; for a range, its ends."""
        standing = self.fixed.get(name, self.defaults[name])
        if name not in self.search:
            return [standing]
        distribution = self.search[name]
        ends = _extremes(self.settings_class, name, distribution)
        return [*ends, standing] if distribution.when else ends

    def valid_corners(self) -> Iterator[MethodSettings]:
        """Yield the valid combinations of the ranges' ends. Valid values can clash."""
        for corner in self._corners():
            with contextlib.suppress(InputError):
                yield self.settings(corner)

    def check_some_trial_is_valid(self) -> None:
        if next(self.valid_corners(), None) is None:
            self.settings(next(self._corners()))

    def _corners(self) -> Iterator[dict[str, Any]]:
        corners = product(*(self.values_of(name) for name in self.search))
        for corner in islice(corners, MAX_CORNERS):
            yield dict(zip(self.search, corner, strict=True))


def _extremes(settings: type[MethodSettings], name: str, options: Distribution) -> list[Any]:
    if options.log is not None and setting_type(settings, name) is int:
        return [int(end) if end.is_integer() else end for end in options.log]
    return options.extremes


def _checked_first(
    settings: type[MethodSettings], values: Mapping[str, Any], where: str
) -> dict[str, Any]:
    return {name: checked_setting(settings, name, value, where) for name, value in values.items()}


def _check_is_no_condition(section: MethodSection, where: str) -> None:
    for key in IMBALANCE_KEYS:
        if key in section.search:
            raise InputError(
                f"{where}.search.{key}: imbalance cannot be searched, because the search would "
                f"just pick the easiest data. Compare its values with `grid: {{{key}: [...]}}`."
            )
        if key in section.settings:
            raise InputError(
                f"{where}.settings.{key}: imbalance belongs to the data, which all methods share. "
                "Put it under `data` or `grid`."
            )


def check_fits_a_column(key: str, value: Any) -> None:
    if not isinstance(value, str | int | float | None):
        raise InputError(f"{key}: {value!r} cannot vary; only numbers, words and switches can.")


def _check_distribution(
    settings: type[MethodSettings], name: str, distribution: Distribution, where: str
) -> None:
    if name not in fields_of(settings):
        raise InputError(unknown(f"{where}.{name}", "key", name, fields_of(settings)))
    if distribution.uniform is not None and setting_type(settings, name) is int:
        raise InputError(f"{where}.{name}: this is a whole number, so use int, log or choice.")
    for value in _extremes(settings, name, distribution):
        checked_setting(settings, name, value, where)
        check_fits_a_column(f"{where}.{name}", value)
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
